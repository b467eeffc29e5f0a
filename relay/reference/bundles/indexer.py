"""Builds a bundle's SQLite index from its skills, documents and declarations."""

import posixpath
import sqlite3
from contextlib import closing

from relay.reference.bundles.api_indexer import index_api
from relay.reference.bundles.progress import ProgressCallback
from relay.reference.bundles.store import Bundle
from relay.reference.bundles.unpack import is_skill_file
from relay.reference.index import markdown, tokenizer
from relay.reference.index.database import SCHEMA, SKILL_FILENAME, BundleIndex, Skill


def build_index(bundle: Bundle, files: dict[str, str], on_progress: ProgressCallback) -> bytes:
    """Return the serialized index of `files`. Sets the title, counts and warnings of `bundle`."""
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(SCHEMA)
        index = BundleIndex(connection, bundle.name, bundle.name)
        _index_skills(index, bundle, files)
        _index_documents(index, bundle, files)
        index_api(index, bundle, files, on_progress)
        connection.commit()
        return connection.serialize()


def _index_skills(index: BundleIndex, bundle: Bundle, files: dict[str, str]) -> None:
    skills: dict[str, Skill] = {}
    for main_path in sorted(filter(is_skill_file, files), key=lambda path: (path.count("/"), path)):
        directory = posixpath.dirname(main_path)
        front_matter = markdown.parse_front_matter(files[main_path])
        name = front_matter.get("name") or posixpath.basename(directory) or bundle.name
        if name in skills:
            bundle.warnings.append(f"{main_path} was skipped: another skill is named {name}")
            continue
        skills[name] = Skill(name, bundle.name, markdown.extract_description(files[main_path]))
        prefix = f"{directory}/" if directory else ""
        rows = [
            (name, SKILL_FILENAME if path == main_path else path.removeprefix(prefix), text)
            for path, text in files.items()
            if path.startswith(prefix)
        ]
        index.insert_rows("skill_files", "skill, file, text", rows)
    index.insert_skills([skills[name] for name in sorted(skills)])
    bundle.skill_count = len(skills)


def _index_documents(index: BundleIndex, bundle: Bundle, files: dict[str, str]) -> None:
    paths = [path for path in files if path.lower().endswith(markdown.MARKDOWN_EXTENSIONS)]
    passages = [
        (path, *passage) for path in paths for passage in markdown.split_passages(files[path])
    ]
    passage_rows = ((passage_id, *passage) for passage_id, passage in enumerate(passages))
    index.insert_rows("passages", "id, file, line, heading, text", passage_rows)
    full_text_rows = (
        (passage_id, heading, text, tokenizer.extract_subwords(f"{heading} {text}"))
        for passage_id, (_, _, heading, text) in enumerate(passages)
    )
    index.insert_rows("passage_words", "rowid, heading, text, parts", full_text_rows)
    bundle.document_count = len(paths)
