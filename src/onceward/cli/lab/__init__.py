"""One module a command of `onceward lab`."""
