"""Names the memory of the project that a folder belongs to."""

from pathlib import Path

_PREFIX = "project:"


def memory_name(folder: Path) -> str:
    """Names a memory after the folder's git repository, or else the folder. Worktrees share one."""
    folder, home = folder.resolve(), Path.home().resolve()
    for root in (folder, *folder.parents):
        # A repository of dotfiles must not join every project under the home folder into one.
        if root == home:
            break
        if (root / ".git").exists():
            return _PREFIX + _main_worktree(root).as_posix()
    return _PREFIX + folder.as_posix()


def _main_worktree(root: Path) -> Path:
    link = root / ".git"
    if link.is_file():
        own = root / link.read_text(encoding="utf-8").removeprefix("gitdir:").strip()
        if (pointer := own / "commondir").is_file():
            common = (own / pointer.read_text(encoding="utf-8").strip()).resolve()
            return common.parent if common.name == ".git" else common
    return root
