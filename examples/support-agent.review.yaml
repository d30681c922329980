# A first design for a support agent's memory, with three mistakes. Run: onceward lab review THIS_FILE
name: Support agent

objects:
  - kind: conversation
    mechanism: window
    retention: 40
    reads: [last]

  - name: policy notes
    kind: evidence
    mechanism: retrieval
    reads: [note]
    updates: [restart]

  # The queue delivers at least once, and the counter does not know. Add: invariants: [idempotent]
  - name: refund counts
    kind: statistics
    mechanism: summary
    reads: [count]
    never: [double-count]

  - name: topic trends
    kind: statistics
    mechanism: sketch
    invariants: [idempotent]
    reads:
      - {ask: count, tolerance: 5%}

  # Search finds the latest mention, which may be the model's own suggestion. Choose state.
  - name: order status
    kind: state
    mechanism: retrieval
    reads: [state]
    never: [proposal-as-fact]

  - kind: permissions
    mechanism: state
    invariants: [event-time, idempotent]
    reads: [state]
    updates: [supersede, backdate, redeliver, restart]
    never: [stale-value]

  - kind: proposals
    mechanism: onceward
    reads: [proposal]

  # The transcript is the only record that a refund was sent. Choose onceward, or replay.
  - kind: receipts
    mechanism: window
    retention: 40
    never: [forgotten-operation]

classes:
  - {events: 4, symbols: 2, questions: [count]}
  - {events: 4, symbols: 2, questions: [sequence]}
  - {events: 4, symbols: 2, questions: [ends-match]}

attention_cache: {layers: 16, kv_heads: 8, head_size: 64, tokens: 32768, bytes: 2}
