"""Made-up histories as their owners would keep them. The tests' clock says Wednesday 18 March 2026, noon."""

import random
from datetime import UTC, datetime, timedelta

START = datetime(2026, 2, 1, tzinfo=UTC)


def _times(chance, count):
    return sorted(START + timedelta(seconds=s) for s in chance.sample(range(45 * 86_400 + 40_000), count))


def _row(at, text, **data):
    """As an imported log has it: everything but the time and the text is data."""
    return {"at": at, "text": text, "data": data}


def web(chance):
    for at in _times(chance, 400):
        method = chance.choice(["GET", "GET", "GET", "POST", "PUT", "DELETE"])
        path = chance.choice(["/", "/login", "/login", "/api/orders", "/api/users", "/health"])
        status = chance.choice([200] * 8 + [201, 301, 401, 404, 404, 500, 503])
        yield _row(
            at,
            f"{method} {path} {status}",
            ip=f"10.0.0.{chance.randrange(1, 9)}",
            method=method,
            path=path,
            status=status,
            bytes=chance.randrange(9_000),
            response_time_ms=chance.randrange(5, 2_500),
            browser=chance.choice(["Firefox", "Chrome", "Chrome", "curl"]),
        )


def orders(chance):
    for number, at in enumerate(_times(chance, 200), 1001):
        yield _row(
            at,
            chance.choice(["gift wrap", "leave at door", "call first", "no note"]),
            order_id=f"ORD-{number}",
            customer=chance.choice(["Acme Corp", "Globex", "Globex", "Initech", "Umbrella"]),
            product=chance.choice(["kettle", "toaster", "blender"]),
            quantity=chance.randrange(1, 6),
            amount=chance.randrange(500, 40_000) / 100,
            status=chance.choice(["shipped", "shipped", "delivered", "cancelled", "refunded", "pending"]),
            country=chance.choice(["Germany", "France", "US", "Japan"]),
            payment_method=chance.choice(["card", "paypal"]),
        )


def tickets(chance):
    for number, at in enumerate(_times(chance, 150), 100):
        yield {
            "id": f"T-{number}",
            "at": at,
            "kind": "ticket",
            "actor": chance.choice(["Maria", "Tom", "Wei"]),
            "tags": chance.sample(["billing", "login", "bug"], chance.randrange(3)),
            "text": chance.choice(["Cannot log in", "Refund please", "Page timeout", "Wrong invoice"]),
            "data": {
                "priority": chance.choice(["low", "medium", "high", "urgent"]),
                "status": chance.choice(["open", "closed", "closed", "resolved"]),
                "assignee": chance.choice(["Priya", "Sam", "Sam", "Tom"]),
                "channel": chance.choice(["email", "chat", "phone"]),
                "escalated": chance.random() < 0.2,
                "resolution_hours": chance.randrange(1, 90),
            }
            | ({"rating": chance.randrange(1, 6)} if chance.random() < 0.6 else {}),
        }


def builds(chance):
    for number, at in enumerate(_times(chance, 200), 1):
        result = chance.choice(["success", "success", "success", "failure", "cancelled"])
        yield {
            "at": at,
            "kind": chance.choice(["build", "build", "build", "deploy"]),
            "actor": chance.choice(["alice", "alice", "bob", "carol"]),
            "text": f"run {number} ended",
            "data": {
                "run": number,
                "branch": chance.choice(["main", "main", "develop", "feature/login"]),
                "result": result,
                "duration_s": chance.randrange(30, 1_500),
                "os": chance.choice(["linux", "macos", "windows"]),
                "tests_failed": chance.randrange(1, 9) if result == "failure" else 0,
            },
        }


def sensors(chance):
    for at in _times(chance, 300):
        number = chance.randrange(1, 5)
        yield {
            "at": at,
            "kind": "reading" if chance.random() < 0.9 else "alarm",
            "subject": f"sensor-{number}",
            "data": {
                "temperature": chance.randrange(-500, 3_500) / 100,
                "humidity": chance.randrange(20, 95),
                "room": ["kitchen", "garage", "server room", "kitchen"][number - 1],
            },
        }
    for day, subject, field, value in (
        (0, "sensor-1", "status", "online"),
        (0, "sensor-2", "status", "online"),
        (0, "sensor-3", "status", "online"),
        (0, "sensor-1", "owner", "Dana"),
        (0, "sensor-1", "threshold", 30),
        (0, "sensor-2", "threshold", 25),
        (20, "sensor-2", "status", "offline"),
        (30, "sensor-1", "threshold", 28),
        (33, "sensor-3", "status", "faulty"),
        (40, "sensor-3", "status", "online"),
    ):
        fact = {"field": field, "value": value, "committed": True, "by": "ops"}
        yield {"at": START + timedelta(days=day), "subject": subject, "fact": fact}


def chat(chance):
    for number, at in enumerate(_times(chance, 40)):
        turn = {"at": at, "thread": f"chat-{number // 10}"}
        asked = chance.choice(["I had two errors today", "Find my three orders", "Any calls for me?"])
        yield turn | {"role": "user", "text": asked}
        for step in range(chance.randrange(3)):
            tool, call = chance.choice(["search", "search", "get_weather", "send_email"]), f"c{number}-{step}"
            function = {"name": tool, "arguments": "{}"}
            calls = [{"id": call, "type": "function", "function": function}]
            yield turn | {"role": "assistant", "data": {"tool_calls": calls}}
            yield turn | {"role": "tool", "call_id": call, "text": chance.choice(["ok", "error: timeout"])}
        yield turn | {"role": "assistant", "text": f"Done {number}"}


def events_of(history):
    return list(history(random.Random(1)))


def shop(chance):
    """Each order leaves a row at each of its steps."""
    for number, at in enumerate(_times(chance, 60), 500):
        user, total = chance.randrange(1, 15), chance.randrange(5, 300)
        for day, step in enumerate(["created", "paid", "shipped", "returned"][: chance.randrange(1, 5)]):
            yield _row(
                at + timedelta(days=day),
                f"order {step}",
                event=step,
                order_id=number,
                user_id=user,
                total=total,
            )


def service(chance):
    """A program's own log, in JSON."""
    for at in _times(chance, 300):
        level = chance.choice(["info", "info", "info", "warn", "error", "debug"])
        texts = (
            ["connection refused", "query timed out"]
            if level == "error"
            else ["cache miss", "user logged in"]
        )
        yield _row(
            at,
            chance.choice(texts),
            level=level,
            service=chance.choice(["auth", "auth", "billing", "search"]),
            host=f"web-{chance.randrange(1, 4)}",
            env=chance.choice(["prod", "prod", "staging"]),
            user=chance.randrange(1, 30),
            http={"latency_ms": chance.randrange(900)},
            cpu=chance.random(),
            retry=chance.random() < 0.1,
        )
