"""The weight of each signal: with an embedder, without one, and added by `thorough`.

Written by benchmarks/fit_recall_weights.py.
"""

HYBRID = {
    "words": 0.53,
    "new_words": 1.04,
    "window_words": 1.83,
    "question_words": 1.07,
    "earlier_words": 0.38,
    "thread_words": 1.30,
    "meaning": 2.05,
    "window_meaning": 1.67,
    "question_meaning": 0.52,
    "earlier_meaning": 0.42,
    "reply_meaning": 0.32,
    "thread_meaning": 0.31,
    "actor": 2.36,
    "date": 4.18,
    "answer_form": 1.70,
    "other_side": -1.53,
    "first_person": 0.27,
    "asks": -0.35,
    "opening": 0.55,
    "length": -1.61,
}

LEXICAL = {
    "words": 1.91,
    "new_words": 0.83,
    "window_words": 3.22,
    "question_words": 1.69,
    "earlier_words": 0.71,
    "thread_words": 1.74,
    "actor": 2.35,
    "date": 4.33,
    "answer_form": 1.70,
    "other_side": -1.49,
    "first_person": 0.40,
    "asks": -0.29,
    "opening": 0.41,
    "length": -1.40,
}

THOROUGH = {
    "window_tokens": 0.5,
    "exchange_tokens": 1.03,
}
