"""Reads what people wrote in Slack, WhatsApp and Telegram, and OpenTelemetry's traces.

Each chat's reader gives messages with a speaker, a thread and a time, and `chats` makes them events. An id
must stay the same in a later export, so it is drawn only from what the program never changes.
"""
