"""Prints the licence notices of the crates that the extension contains, on any platform.

python .ci/notices.py > THIRD-PARTY-NOTICES
"""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NOTICE_FILES = ("license", "licence", "copying", "copyright", "notice")


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=ROOT, encoding="utf-8")


def notices(package: dict) -> list[str]:
    """Of a choice that includes the MIT licence, only that one."""
    paths = sorted(Path(package["manifest_path"]).parent.iterdir())
    files = [path for path in paths if path.is_file() and path.name.lower().startswith(NOTICE_FILES)]
    if " AND " not in package["license"] and any("mit" in path.name.lower() for path in files):
        files = [path for path in files if "apache" not in path.name.lower()]
    stated = f"Licensed under {package['license']}. The crate holds no notice of its own."
    return [path.read_text("utf-8").strip() for path in files] or [stated]


def main() -> None:
    tree = cargo("tree", "--target=all", "--edges=normal,no-proc-macro", "--prefix=none", "--format={p}")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    crates_of = defaultdict(set)
    for package in json.loads(cargo("metadata", "--format-version=1"))["packages"]:
        if package["source"] and (package["name"], f"v{package['version']}") in linked:
            for text in notices(package):
                crates_of[text].add(package["name"])
    print("glassfit's compiled extension contains the following Rust crates, under these licences.")
    for crates, text in sorted((sorted(crates), text) for text, crates in crates_of.items()):
        print(f"\n{'=' * 80}\n{', '.join(crates)}\n{'=' * 80}\n\n{text}")


if __name__ == "__main__":
    main()
