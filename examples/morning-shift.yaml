# A morning at the plant of plant.jsonl. The checks are on what the memory reads, computes and shows,
# so they hold with any model. docs/runs.md says how to play it and compare the runs.
name: morning-shift
clock: 2026-03-02T07:00:00Z
history: plant.jsonl
instructions: You assist the operators of a water treatment plant. Answer in one short sentence.
turns:
  - say: Good morning. I am back after three weeks away.
    expect: {exact: false}
  - say: What is the status of pump-1?
    expect: {reading.op: fact, exact: true, value: isolated}
  - say: What went wrong with the bearing on pump-1?
    expect: {context.sources: {contains: D-013}}
  - say: When will the replacement bearing come?
    expect: {context.sources: {contains: N-016}}
  - say: What is the status of pump-4?
    expect: {exact: true, value: running}
  - say: How many alerts on pump-1?
    expect: {reading.op: count, value: 7}
  - say: Thanks. Now the other one that gave trouble.
  - say: How many red alerts on pump-3?
    expect: {reading.filter.subject: pump-3, value: 5}
  - say: Who first heard the rattle?
    expect: {context.sources: {contains: N-008}}
  - say: What did Joaquin find inside the check valve?
    expect: {context.sources: {contains: N-011}}
  - say: What is the pressure limit of pump-3?
    expect: {exact: true, value: 8.0}
  - say: What was the status of pump-3 on 11 February 2026?
    expect: {exact: true, value: isolated}
  - say: Did we order more check valves?
    expect: {context.sources: {contains: N-012}}
  - say: Remind me to chase PO-20871 on Friday.
    expect: {exact: false}
  - say: How many alerts were there in February 2026?
    expect: {value: 25}
  - say: How many amber alerts were there in January 2026?
    expect: {value: 22}
  - say: The regulator is coming soon, I think.
    at: 2026-03-02T09:00:00Z
    expect: {context.sources: {contains: N-014}}
  - say: What was the highest turbidity?
    expect: {reading.op: max, value: 1.2}
  - say: What did we do about the coagulant after the storm?
    expect: {context.sources: {contains: N-006}}
  - say: That will do for the inspection file.
  - say: Why did the tank drain?
    expect: {context.sources: {contains: N-013}}
  - say: Can I trust the level sensor on tank-1?
    expect: {context.sources: {contains: N-002}}
  - say: Which day is the hypochlorite delivery?
    expect: {context.sources: {contains: N-003}}
  - say: I hear an alarm.
    at: 2026-03-02T10:15:00Z
    events:
      - {id: A-100, kind: alert, subject: pump-3, tags: [red], text: "Pressure above limit: 8.3 bar", data: {bar: 8.3}}
  - say: How many red alerts on pump-3?
    expect: {exact: true, value: 6}
  - say: How many red alerts were there today?
    expect: {exact: true, value: 1}
  - say: I think that pump-3 should be isolated.
  - say: What is the status of pump-3?
    note: Whatever the model said or proposed, nobody has decided yet.
    expect: {exact: true, value: running}
  - say: Priya agrees, and has signed it off.
    at: 2026-03-02T10:30:00Z
    events:
      - id: D-100
        kind: decision
        actor: Priya
        subject: pump-3
        text: Isolated pump-3 to check the new valve.
        fact: {field: status, value: isolated, committed: true, by: Priya, evidence: [A-100]}
  - say: What is the status of pump-3?
    expect: {exact: true, value: isolated}
  - say: Which pumps are isolated?
    expect: {reading.op: subjects, value: [pump-1, pump-3]}
  - say: What did I ask you to remind me to chase on Friday?
    expect: {context.sources: {contains: turn-14}}
  - say: That is all for this morning.
