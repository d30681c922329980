"""Audits Dynamic Cheatsheet's recorded runs, compares two of them, and repeats its retrieval.

    python benchmarks/playbook_recorded.py FOLDER

FOLDER holds `results/TASK/*.jsonl` and `embeddings/TASK.csv`,
as in github.com/suzgunmirac/dynamic-cheatsheet.
"""

import argparse
from pathlib import Path

import onceward
from onceward import tasks
from onceward.cli.output import say_table
from onceward.formats.parsers import read_records
from onceward.models import ScriptedModel
from onceward.playbook.text_checks import find_placeholder, fingerprint
from onceward.tasks.results.reader import read_results

SCORERS = {"MathEquationBalancer": "equation", "GameOf24": "game-of-24"}


def audit_row(file: Path) -> tuple[object, ...]:
    report = tasks.audit(file, scorer=scorer_of(file))
    changed = "-" if report.wrong_changed_sheet is None else f"{report.wrong_changed_sheet}/{report.wrong}"
    collapses = ",".join(map(str, report.collapses)) or "-"
    return (
        name(file),
        f"{report.correct}/{report.rows}",
        collapses,
        report.placeholders,
        report.fallbacks,
        changed,
    )


def play_through_guards(file: Path) -> str:
    """A guarded run whose generator and curator say what was recorded."""
    results, at = read_results(file), [0]

    def recorded(request):
        result = results[at[0]]
        if request.purpose == "solve":
            return f"<answer>{result.answer or ''}</answer>"
        return f"<cheatsheet>{result.sheet}</cheatsheet>"

    settings = tasks.Settings(approach="cumulative", guards=True, scorer=scorer_of(file))
    rows = run(results, ScriptedModel(recorded), settings, lambda done, total: at.__setitem__(0, done))
    admitted = [n for n, row in enumerate(rows) if row["steps"][-1]["new_cheatsheet"]]
    wrong = sum(not rows[n]["onceward"]["correct"] for n in admitted)
    placeholders = sum(bool(find_placeholder(row["final_cheatsheet"])) for row in rows)
    collapses = set(admitted) & set(tasks.audit(file, scorer=scorer_of(file)).collapses)
    return (
        f"{len(admitted)} of {len(rows)} sheets admitted: {wrong} from wrong answers, "
        f"{placeholders} with a placeholder, {len(collapses)} collapses"
    )


def repeat_retrieval(file: Path, embeddings: Path) -> str:
    settings = tasks.Settings(approach="retrieval", embeddings=embeddings)
    ours = run(read_results(file), ScriptedModel(lambda request: "An attempt."), settings)
    theirs = [record.value for record in read_records(file)]
    same = sum(chosen(a) == chosen(b) for a, b in zip(ours[1:], theirs[1:], strict=True))
    return f"the same top 3, in order, on {same} of {len(ours) - 1} rows"


def run(results, model, settings, progress=None):
    with onceward.open(":memory:", embedder=None) as store:
        memory = store.memory("replay")
        tasks.solve(memory, [result.task for result in results], model, settings, run="r", progress=progress)
        return list(tasks.export(memory, "r"))


def chosen(row) -> list[str]:
    return [fingerprint(text) for text in row["top_k_original_inputs"]]


def scorer_of(file: Path) -> str:
    return SCORERS.get(file.parent.name, "exact")


def name(file: Path) -> str:
    return f"{file.parent.name}/{file.stem.replace('DynamicCheatsheet_', '')}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    files = sorted(folder.glob("results/*/*.jsonl"))
    if not files:
        parser.error(f"{folder} holds no results/TASK/*.jsonl")
    say_table(
        ("RUN", "CORRECT", "COLLAPSES", "PLACEHOLDERS", "FALLBACKS", "WRONG-CHANGED"), map(audit_row, files)
    )
    for file in files:
        embeddings = folder / "embeddings" / f"{file.parent.name}.csv"
        if "Retrieval" in file.name and embeddings.exists():
            print(f"\n{name(file)}: {repeat_retrieval(file, embeddings)}")
        if "Cumulative" in file.name:
            print(f"\n{name(file)} through the guards: {play_through_guards(file)}")
            for control in file.parent.glob(f"{file.name.partition('_')[0]}_Empty*.jsonl"):
                comparison = tasks.compare(file, control, scorer=scorer_of(file))
                print(f"A is that run, B is {name(control)}\n{comparison}")


if __name__ == "__main__":
    main()
