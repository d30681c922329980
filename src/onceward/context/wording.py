"""The pieces of pattern that many rules of the grammar share."""

BE = "(is | are | was | were)"
DO = "(do | does | did | has | have | had)"
EMIT = """(send | sends | sent | write | writes | wrote | written | post | posted | log | logs | logged
    | raise | raised | report | reports | reported | generate | generated | emit | emitted | produce
    | produced | trigger | triggered | record | recorded | throw | threw | thrown | {verb})"""
OCCUR = """(occur | occurs | occurred | happen | happens | happened | appear | appears | appeared | exist
    | exists | (take | took | taken) place | (come | came) in | (go | went | gone) off
    | (show | shows | showed) up)"""
WE_HAVE = "we (have | had | see | seen | log | logged | record | recorded)"
WHAT = f"((what | which) {BE} | what 's | whats)"
WHICH = "(which | what)"
SHOW = "(show [me] | look up | give me | tell me | get | find | print | display | calculate | compute)"
ASK = f"[{WHAT} | {SHOW}] [the | a]"
HOW_MANY = f"([tell me] how many | {ASK} [total] (number | count) of | count [how many])"
TIMES = "(how many times | how often)"
AUXILIARY = f"({DO} | {BE})"
JUST = "(just | right | immediately | directly | straight)"
COME = f"(come | comes | came | {OCCUR} | [been] (logged | recorded))"
HAD = f"([has | have] (had | {EMIT}) | has | have | saw | is (throwing | logging | sending | generating))"
GOT = "(got | get | received | returned)"
WHEN = "(when | [at] what time | [on] what date)"
CURRENT = "(current | present | latest | last [known] | committed | current committed)"
NOW = "(now | currently | right now | at the moment | at present | as of now)"
OF = "(of | for | in | on | across | among | over)"
DISTINCT = "(distinct | different | unique)"
SOME = "(any | a | an | at least one)"
EVENT = "(event | entry | line | record | row)"
