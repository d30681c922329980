"""The weight of each signal: with an embedder, without one, and with `thorough`.

Written by benchmarks/fit_recall_weights.py.
"""

HYBRID = {
    "words": 0.55,
    "new_words": 1.00,
    "window_words": 1.82,
    "question_words": 1.45,
    "earlier_words": 0.64,
    "thread_words": 1.32,
    "meaning": 2.05,
    "window_meaning": 2.18,
    "actor": 2.46,
    "date": 4.18,
    "answer_form": 1.66,
    "listed_names": 0.40,
    "other_side": -1.57,
    "first_person": 0.31,
    "asks": -0.36,
    "opening": 0.44,
    "length": -1.65,
}

LEXICAL = {
    "words": 1.92,
    "new_words": 0.82,
    "window_words": 3.25,
    "question_words": 1.71,
    "earlier_words": 0.70,
    "thread_words": 1.73,
    "actor": 2.42,
    "date": 4.35,
    "answer_form": 1.69,
    "listed_names": 0.12,
    "other_side": -1.50,
    "first_person": 0.41,
    "asks": -0.30,
    "opening": 0.43,
    "length": -1.38,
}

THOROUGH = {
    "words": 0.21,
    "new_words": 0.94,
    "window_words": 0.71,
    "question_words": 1.37,
    "earlier_words": 0.60,
    "thread_words": 1.25,
    "meaning": 0.80,
    "window_meaning": 0.85,
    "actor": 2.33,
    "date": 3.95,
    "answer_form": 1.57,
    "listed_names": 0.38,
    "other_side": -1.48,
    "first_person": 0.29,
    "asks": -0.34,
    "opening": 0.42,
    "length": -1.56,
    "tokens": 1.74,
}
