"""What a formula may hold. patsy runs each factor as Python, and study files get shared."""

import ast
from collections.abc import Iterator
from functools import cache
from math import comb
from typing import Any

TRUTH = "truth"
MOST_TERMS = 100
PLAIN_FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")
# These learn from a column's values, so `truth`, which is mostly unknown, cannot go in them.
_LEARNING = ("center", "standardize", "scale", "bs", "cr", "cc")
_TRANSFORMS = {"C", "I", *_LEARNING, *PLAIN_FUNCTIONS, *(f"np.{one}" for one in PLAIN_FUNCTIONS)}
_CONTRASTS = ("Treatment", "Sum")
_SIZES = ("df", "degree")
_KEYWORDS = (*_SIZES, "knots", "lower_bound", "upper_bound", "constraints", "levels", "ddof")
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.BitAnd, ast.BitOr)
_COMPARISONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_LONGEST, _HIGHEST_POWER = 2000, 9
_ALLOWED = (
    'Use columns, Q("an odd name"), C(), I() with arithmetic, center(), standardize(), bs(), '
    "cr(), cc(), np.log(), np.log1p(), np.exp(), np.sqrt() and np.abs()"
)


def checked_formula(formula: str) -> str:
    formula_columns(formula)
    return formula


@cache
def formula_columns(formula: str | None) -> tuple[str, ...]:
    """The data's columns that it names. Raises ValueError if it holds anything else."""
    if not formula:
        return ()
    outcome, predictors = _sides(formula)
    if TRUTH not in (*outcome, *predictors):
        raise ValueError(f"write {TRUTH} for the true label, as in '{TRUTH} ~ party + year'")
    if TRUTH in outcome and TRUTH in predictors:
        raise ValueError(f"{TRUTH} may stand on either side of the ~, but not on both")
    return tuple(name for name in dict.fromkeys([*outcome, *predictors]) if name != TRUTH)


def _sides(formula: str) -> tuple[list[str], ...]:
    """Parsing runs nothing. The code that is checked is the code that patsy would run."""
    from patsy import ModelDesc, PatsyError
    from patsy.parse_formula import parse_formula

    try:
        if len(formula) > _LONGEST or _most_terms(parse_formula(formula)) > 10 * MOST_TERMS:
            raise ValueError(f"it is too long. Keep to {MOST_TERMS} terms")
        model = ModelDesc.from_formula(formula)
        sides = (model.lhs_termlist, model.rhs_termlist)
        if [len(term.factors) for term in sides[0]] != [1] or not sides[1]:
            raise ValueError(f"write one outcome, a ~ and the terms, as in '{TRUTH} ~ party'")
        codes = ([one.code for term in side for one in term.factors] for side in sides)
        return tuple([name for code in side for name in factor_columns(code)] for side in codes)
    except ValueError:
        raise
    except Exception as error:  # the tokenizer and both parsers each have errors of their own
        why = error.message if isinstance(error, PatsyError) else "invalid syntax"
        raise ValueError(f"it is no formula ({why}). {_ALLOWED}") from None


def factor_columns(code: str) -> list[str]:
    return [*_columns(ast.parse(code, mode="eval").body)]


def _most_terms(node: Any) -> int:
    """A bound, since a short a*b*c*... would take patsy hours to expand."""
    sizes = [*map(_most_terms, node.args)]
    if node.type == "**" and node.args[1].type == "NUMBER":
        power = min(int(float(node.args[1].token.extra)), _HIGHEST_POWER)
        return sum(comb(min(sizes[0], _LONGEST), n) for n in range(1, power + 1))
    if node.type in ("*", ":"):
        return sizes[0] * sizes[1] + sum(sizes) * (node.type == "*")
    return sum(sizes) or 1


def _columns(node: ast.expr) -> Iterator[str]:
    """Arithmetic is on columns and numbers alone, so none can grow without bound."""
    match node:
        case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
            yield name
        case ast.Constant(int() | float()):
            pass
        case ast.UnaryOp(ast.USub() | ast.Invert(), inner):
            yield from _columns(inner)
        case ast.BinOp(left, op, right) if isinstance(op, _ARITHMETIC):
            yield from (*_columns(left), *_columns(right))
        case ast.BinOp(left, ast.Pow(), ast.Constant(int(power) | float(power))) if (
            power <= _HIGHEST_POWER and (names := [*_columns(left)])
        ):
            yield from names
        case ast.Compare(left, [op], [right]) if isinstance(op, _COMPARISONS):
            yield from _columns(left)
            yield from () if _is_literal(right) else _columns(right)
        case ast.Call(function, [first, *others], keywords) if (
            (called := ast.unparse(function)) in _TRANSFORMS
            and all(_is_contrast(one) if called == "C" else _is_size(one) for one in others)
            and (called == "C" or called in _LEARNING or not (others or keywords))
            and all(map(_is_setting, keywords))
            and (names := [*_columns(first)])
        ):
            if TRUTH in names and called in _LEARNING:
                raise ValueError(f"{TRUTH} is 0 or 1, and cannot go in {called}()")
            yield from names
        case _:
            raise ValueError(f"a formula cannot hold {ast.unparse(node)[:60]!r}. {_ALLOWED}")


def _is_literal(node: ast.expr) -> bool:
    match node:
        case ast.List(parts) | ast.Tuple(parts):
            return all(map(_is_literal, parts))
        case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
            return True
    return False


def _is_size(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value in range(MOST_TERMS)


def _is_setting(keyword: ast.keyword) -> bool:
    is_sound = _is_size if keyword.arg in _SIZES else _is_literal
    return keyword.arg in _KEYWORDS and is_sound(keyword.value)


def _is_contrast(node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Name(name), values, keywords):
            given = [*values, *(one.value for one in keywords)]
            return name in _CONTRASTS and all(map(_is_literal, given))
    return isinstance(node, ast.Name) and node.id in _CONTRASTS
