from pathlib import Path


def store_bytes(path):
    """Every byte of a SQLite store: the database, its log and its shared memory."""
    path = Path(path)
    return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))
