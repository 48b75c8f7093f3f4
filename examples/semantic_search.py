"""Hybrid search for several tenants who share one table, and each see only their own notes.

    pip install huggingface_hub onnxruntime safetensors tokenizers
    python examples/semantic_search.py "erase the folder of 4471"

The first run downloads a small sentence embedding model.
"""

import sys
import tempfile

from embeddings import MiniLM6

import pilum

NOTES = [
    ("acme", "cleanup", "Remove a directory and its contents with rm -r."),
    ("acme", "outage", "Customers could not pay by card for an hour on Monday (ticket 4471)."),
    ("acme", "disks", "Free up storage by wiping old backups."),
    ("acme", "trash", "Deleted files stay in the recycle bin for thirty days."),
    ("acme", "drives", "Format a USB drive to clear all the data on it."),
    ("acme", "lunch", "The canteen serves soup on Fridays."),
    ("globex", "cleanup", "To erase a folder, drag it to the bin."),
    ("globex", "salaries", "Next year's salaries are in the folder of ticket 4471."),
    ("globex", "parking", "Visitors park behind the warehouse."),
]


def main(question):
    embed = MiniLM6()

    def row(tenant, name, text):
        return {"id": f"{tenant}/{name}", "tenant": tenant, "text": text, "vector": embed(text)}

    def show(title, tenant, **query):
        # The filter applies before the best rows are chosen, to the words and to the vectors.
        found = ds.search(**query, k=3, filter="tenant = ?", params=[tenant])
        print(f"{title}:")
        for note in found.to_pylist():
            print(f"  {note['id']:16} {note['text']}")

    with tempfile.TemporaryDirectory() as folder:
        ds = pilum.write_dataset([row(*note) for note in NOTES], f"{folder}/notes")
        ds.create_scalar_index("tenant")
        ds.create_scalar_index("text", "INVERTED")  # With many rows, index the vectors too.

        vector = embed(question)
        show("By words", "acme", text=question)
        show("By meaning", "acme", q=vector)
        show("By both", "acme", q=vector, text=question)
        show("For another tenant", "globex", q=vector, text=question)

        # Changes show at once, with no index to rebuild.
        changed = [
            row("acme", "cleanup", "Ask an administrator before you erase a folder."),
            row("acme", "restore", "An erased folder can be restored within a week."),
        ]
        ds.upsert(changed, on="id")
        show("After an upsert", "acme", q=vector, text=question)
        ds.delete("id = ?", params=["acme/outage"])
        show("After a delete", "acme", q=vector, text=question)


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]) or "erase the folder of 4471")
