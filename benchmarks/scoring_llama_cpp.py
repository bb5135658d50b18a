"""llama.cpp as a peer, for labels of one token: in process, with its prefix cached."""

import ctypes
from dataclasses import dataclass

import llama_cpp as lib
import numpy as np
from scipy.special import log_softmax

from annotaudit.scoring.prompts import common_length

_CONTEXT, _BATCH = 2048, 512


@lib.llama_log_callback
def _silence(*_):
    pass


def quantised(path):
    lib.llama_log_set(_silence, None)
    settings, small = lib.llama_model_quantize_default_params(), path.with_stem("q8_0")
    settings.ftype = lib.LLAMA_FTYPE_MOSTLY_Q8_0
    assert not lib.llama_model_quantize(bytes(path), bytes(small), ctypes.byref(settings))
    return small


@dataclass(frozen=True)
class Setting:
    n_together: int
    """Items in one call. One at a time, each also reuses what it shares with the one before."""
    flash_attention: bool


SETTINGS = [Setting(n, flash) for n in (1, 4, 12) for flash in (False, True)]


class Peer:
    def __init__(self, path, n_threads):
        lib.llama_log_set(_silence, None)
        lib.llama_backend_init()
        self._model = lib.llama_model_load_from_file(bytes(path), lib.llama_model_default_params())
        self._n_words = lib.llama_vocab_n_tokens(lib.llama_model_get_vocab(self._model))
        self._n_threads, self._batch = n_threads, lib.llama_batch_init(_CONTEXT, 0, 1)

    def scores(self, prompts, labels, setting):
        """`prompts` are token ids, and `labels` one id each."""
        context = self._context(setting)
        memory, found = lib.llama_get_memory(context), np.empty((len(prompts), len(labels)))
        order = sorted(range(len(prompts)), key=prompts.__getitem__)
        held = prompts[0][: common_length(prompts)]
        self._decode(context, [(0, 0, held)])
        for first in range(0, len(order), setting.n_together):
            some = order[first : first + setting.n_together]
            if setting.n_together == 1:
                n_kept = common_length([held, prompts[some[0]][:-1]])
                lib.llama_memory_seq_rm(memory, 0, n_kept, -1)
                held = prompts[some[0]]
                work = [(0, n_kept, held[n_kept:])]
            else:
                work = [(n, len(held), prompts[at][len(held) :]) for n, at in enumerate(some, 1)]
                for sequence, *_ in work:
                    lib.llama_memory_seq_rm(memory, sequence, -1, -1)
                    lib.llama_memory_seq_cp(memory, 0, sequence, -1, -1)
            found[some] = log_softmax(self._decode(context, work), axis=1)[:, labels]
        lib.llama_free(context)
        return found

    def _context(self, setting):
        settings = lib.llama_context_default_params()
        settings.n_ctx = settings.n_batch = _CONTEXT
        settings.n_ubatch, settings.kv_unified = _BATCH, True
        settings.n_seq_max = setting.n_together + 1
        settings.n_threads = settings.n_threads_batch = self._n_threads
        settings.flash_attn_type = int(setting.flash_attention)
        return lib.llama_init_from_model(self._model, settings)

    def _decode(self, context, work):
        """The logits after each of `work`: a sequence, its first position and its tokens."""
        batch, at, ends = self._batch, 0, []
        for sequence, start, tokens in work:
            for position, token in enumerate(tokens, start):
                batch.token[at], batch.pos[at], batch.logits[at] = token, position, False
                batch.n_seq_id[at], batch.seq_id[at][0] = 1, sequence
                at += 1
            batch.logits[at - 1] = True
            ends.append(at - 1)
        batch.n_tokens = at
        assert not lib.llama_decode(context, batch)
        pointers = (lib.llama_get_logits_ith(context, end) for end in ends)
        return np.stack([np.ctypeslib.as_array(each, (self._n_words,)) for each in pointers])
