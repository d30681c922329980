"""A proxy in front of any MCP server, so that a tool call whose reply was lost is not done twice.

The guard relays JSON-RPC messages and interprets only `tools/call`. It therefore needs no knowledge of
other methods, and speaks whichever revision of MCP the client and the server agree on.

A call that may have an effect becomes an operation of the actions engine. MCP does not say which request of
a person a call serves, so the tool and its arguments are its identity. A model that got no result may word
its call anew, so the guard also keeps the calls whose result the model has not been given: while one of
those may have had its effect, a call of the same tool is not sent.

`relay` routes messages between `client` and `upstream`. `call` takes one tool call from the `gate`, which
decides and records, through an `attempt` to its reply. `unanswered` keeps the calls that hold others back,
`policy` says how each tool is treated, and `notices` holds what the model and the person are told.
"""
