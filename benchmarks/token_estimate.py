"""Compares the default token counter with real tokenizers. Needs `pip install tiktoken`."""

import argparse
import base64
import json
import random
import uuid
from pathlib import Path

import tiktoken

import onceward
from onceward.models.tokens import estimate_tokens

ENCODINGS = ("o200k_base", "cl100k_base")
CHUNK_CHARACTERS = 2_000
SENTENCES = {
    "Chinese": "三号泵的压力在夜班期间超过了上限，值班人员关闭了阀门并通知了维修部门。",
    "Japanese": "三号ポンプの圧力が夜勤中に上限を超えたため、担当者はバルブを閉じて保守部門に連絡しました。",
    "Russian": "Давление в третьем насосе ночью превысило предел, и дежурный закрыл задвижку.",
    "Hindi": "रात की पाली में तीसरे पंप का दबाव सीमा से ऊपर चला गया, इसलिए कर्मचारी ने वाल्व बंद कर दिया।",
    "German": "Der Druck der dritten Pumpe überschritt in der Nachtschicht den Grenzwert.",
    "Finnish": "Kolmannen pumpun paine ylitti rajan yövuorossa, joten päivystäjä sulki venttiilin.",
    "emoji": "🎉👍🏽🔥👨‍👩‍👧❤️🇳🇿🚀😅",
}


def samples(folder: Path) -> dict[str, str]:
    def files(root: Path, pattern: str) -> str:
        return "".join(path.read_text(encoding="utf-8") for path in sorted(root.glob(pattern)))

    def texts(pattern: str) -> str:
        return "\n".join(json.loads(line)["text"] for line in files(folder, pattern).split("\n") if line)

    chance = random.Random(0)
    return {
        "LoCoMo": texts("conversations/locomo/*.events.jsonl"),
        "BEAM": texts("conversations/beam/*.events.jsonl"),
        "logs": files(folder, "logs/*.csv"),
        "JSON": files(folder, "canyon/events.jsonl"),
        "Python": files(Path(onceward.__file__).parent, "**/*.py"),
        "hex": chance.randbytes(20_000).hex(),
        "UUIDs": " ".join(str(uuid.UUID(bytes=chance.randbytes(16))) for _ in range(1_000)),
        "base64": base64.b64encode(chance.randbytes(21_000)).decode(),
        **SENTENCES,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    folder = parser.parse_args().data
    encodings = [tiktoken.get_encoding(name) for name in ENCODINGS]
    print(f"{'estimate / real':16}", *(f"{name + ': all, lowest':>26}" for name in ENCODINGS))
    for name, text in samples(folder).items():
        chunks = [text[start : start + CHUNK_CHARACTERS] for start in range(0, len(text), CHUNK_CHARACTERS)]
        estimates = [estimate_tokens(chunk) for chunk in chunks]
        cells = []
        for encoding in encodings:
            real = [len(encoding.encode_ordinary(chunk)) for chunk in chunks]
            lowest = min(estimate / count for estimate, count in zip(estimates, real, strict=True))
            cells.append(f"{sum(estimates) / sum(real):20.2f} {lowest:5.2f}")
        print(f"{name:16}", *cells)


if __name__ == "__main__":
    main()
