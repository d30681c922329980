"""Reads OpenTelemetry's spans and logs, and the conversations recorded in them.

`records` streams them, and `reader` puts them in order of time. Each call to a model repeats the messages
before it (`genai`), so `conversations` matches calls to threads and stores each message once.
"""
