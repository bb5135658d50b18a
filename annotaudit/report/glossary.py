"""One line on each statistic. The page has those that it uses, and columns link to them."""

WEIGHTED = "A weighted rate allows for which items were checked and by whom, so counts may differ."
TERMS = {
    "Reference": "The labels that are taken as true. An item that has one is checked.",
    "Vote": "The label that more LLMs gave than any other. A tie counts as a miss.",
    "Any-flag": "The LLMs combined so that any one of them can overrule the fallback.",
    "Dawid-Skene": "A vote that weighs each LLM by how reliable it seems beside the others.",
    "Repair": "Labels learnt from the checked items, out of the LLMs' votes, scores and the text.",
    "Fallback rate": "How often it gives the safe label that models drift to, such as No or Other.",
    "Weighted": WEIGHTED,
    "Worst class": "The class with the highest miss rate.",
    "Interval": "The range in brackets after a number. It holds the true value 95% of the time.",
    "Miss rate": "Of the items that truly have a label, the share that got another.",
    "Precision": "Of the items that got a label, the share that truly have it.",
    "False-flag rate": "Of the items that do not have a label, the share that got it anyway.",
    "Human ceiling": "How often one person misses what another found. No model need do better.",
    "Hidden items": "Items of a class, in the whole dataset, that carry another label.",
    "Prevalence": "A class's true share of the dataset, allowing for which items were checked.",
    "Raw agreement": "How often two annotators give an item the same label.",
    "Fleiss' kappa": "Agreement beyond chance: 0 is what guessing gives, 1 is perfect.",
    "Alpha": "Krippendorff's agreement beyond chance. It reads like kappa.",
    "AC1": "Gwet's agreement. It stays high when all miss a rare class, so no verdict uses it.",
    "Accuracy": "The share of items whose label matches the reference.",
    "Always fallback": "The accuracy of giving every item the fallback label.",
    "Macro-F1": "A score from 0 to 1 for misses and false flags, weighing each class the same.",
    "Cohen's kappa": "Agreement with the reference beyond chance: 0 is none, 1 is perfect.",
    "Weighted kappa": "Cohen's kappa on an ordered scale, where a near miss costs less.",
    "Odds ratio": "The model's odds of giving the fallback over the reference's. 1 is no drift.",
    "Error flow": "Of a model's errors, the share that went to the fallback.",
    "Offset": "A number added to a label's score for every item, to undo a model's lean.",
    "Margin": "A label's score minus the best other score. The model picks the label above 0.",
    "Recall": "Of the items that truly have a label, the share that got it: 1 minus the miss rate.",
    "AUC": "How often an item of a class outscores an item of the fallback. 0.5 is chance.",
    "Fallback recall": "Of the items that truly have the fallback label, the share that got it.",
    "Label changes": "The share of items whose label changes when only the order does.",
    "Score follows": "How often an edit that changes the true label moves the score the right way.",
    "Answer follows": "How often the answers are right both before and after such an edit.",
    "Truth alignment": "How often the answer is the true label, weighing each class the same.",
    "Prior alignment": "How often the answer is the one that the model gave with no examples.",
    "Prompt alignment": "How often the answer is the label that the examples teach.",
    "Override rate": "How often the model follows examples whose labels were swapped on purpose.",
    "Balanced accuracy": "Accuracy that weighs each class the same, however rare it is.",
    "Probe lead": "How far a classifier on the model's hidden state is ahead of that row.",
    "Lift": "How much macro-F1 the corrected labels gain over the same changes made at random.",
    "P-value": "How often chance alone would give a difference this large.",
    "Winning rate": "The share of raters that the model can stand in for. Half or more passes.",
    "Epsilon": "How far a model may trail a rater and still stand in, since it costs less.",
    "Advantage": "How often the model matches the other raters at least as well as a rater does.",
}
_ON_THE_SPOT = {
    "macro-f1": "Macro-F1 scores misses and false flags, each class alike: 1 is perfect.",
    "offsets": "Offsets are numbers added to each label's score, to undo a model's lean.",
}


def explained(html: str, known: set[str]) -> str:
    """What the words mean that this part of the page is the first to use. They become known."""
    words = html.lower() if _ON_THE_SPOT.keys() - known else ""
    new = [word for word in _ON_THE_SPOT if word not in known and word in words]
    known.update(new)
    return " ".join(_ON_THE_SPOT[word] for word in new)


def anchor(term: str) -> str:
    return "term-" + "".join(char if char.isalnum() else "-" for char in term.lower())
