"""Turns a question into ranked readings, with no chat model.

1. `linker` ties runs of words to what they may stand for: a cue of English ("how many"), a column, a value,
   a phrase of the text, a date, a number. A word with no link stays as an unknown word. A *cover* is one
   choice of links for the whole question.
2. `conditions` joins a cover's links into tests on events, and `counts`, `measures`, `listings`, `groups`,
   `rankings` and `order` fit the rest to a plan, and `state` does so for facts. What is left over costs.
3. `signals` ranks the readings by a few named signals, whose weights a script fits.
4. `word_checks` and `data_checks` say why a reading may mislead, from the columns' roles and the events.

A reading *fits* if every word has a sure link and a part in the plan. An answer is exact only if the best
reading fits, passes the checks, and has the same value as every other reading that fits.
"""
