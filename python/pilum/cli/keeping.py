"""The commands that keep a version: copy, and tag list, create, update and delete."""

from typing import Annotated

import typer
from typer import Argument, Option

from pilum.cli import options, output

app = typer.Typer(help="Name versions, which clean-up then keeps.")

TagName = Annotated[str, Argument(metavar="TAG", help="The tag's name.")]
Tagged = Annotated[
    str | None,
    Argument(metavar="[VERSION]", help="A number or another tag. Default: the latest."),
]


@app.command("list")
def list_tags(
    uri: options.DatasetUri, storage: options.Storage = None, as_json: options.Json = False
) -> None:
    """List the tags of a dataset."""
    tags = options.open_dataset(uri, storage).tags.list()
    rows = [{"tag": name, **tag} for name, tag in tags.items()]
    if as_json:
        output.print_json(rows)
    else:
        output.print_table(["tag", "version"], rows)


@app.command()
def create(
    uri: options.DatasetUri,
    tag: TagName,
    tagged: Tagged = None,
    version: options.VersionAsOption = None,
    storage: options.Storage = None,
    as_json: options.Json = False,
) -> None:
    """Give a version a new tag."""
    ds = options.open_dataset(uri, storage, options.one_version(tagged, version))
    ds.tags.create(tag)
    result = {"tag": tag, "version": ds.version}
    output.report(as_json, result, f"Tagged version {ds.version} as {tag}")


@app.command()
def update(
    uri: options.DatasetUri,
    tag: TagName,
    tagged: Tagged = None,
    version: options.VersionAsOption = None,
    storage: options.Storage = None,
    as_json: options.Json = False,
) -> None:
    """Move a tag to another version."""
    ds = options.open_dataset(uri, storage, options.one_version(tagged, version))
    ds.tags.update(tag)
    result = {"tag": tag, "version": ds.version}
    output.report(as_json, result, f"Moved {tag} to version {ds.version}")


@app.command()
def delete(
    uri: options.DatasetUri,
    tag: TagName,
    storage: options.Storage = None,
    as_json: options.Json = False,
) -> None:
    """Delete a tag, which leaves its version to clean-up."""
    options.open_dataset(uri, storage).tags.delete(tag)
    output.report(as_json, {"tag": tag}, f"Deleted {tag}")


def copy(
    uri: options.DatasetUri,
    destination: Annotated[str, Argument(metavar="DESTINATION", help="A new folder or URI.")],
    version: options.Version = None,
    storage: options.Storage = None,
    source_storage: Annotated[
        list[str] | None,
        Option(
            "--source-storage-option",
            metavar="KEY=VALUE",
            help="A setting of the source's store. Default: those of --storage-option.",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Copy one version, with its indexes, to a new dataset. Writes may go on meanwhile."""
    ds = options.open_dataset(uri, source_storage or storage, version)
    with output.progress_bars() as progress:
        made = ds.copy_to(destination, options.storage_options(storage), progress_callback=progress)
    rows = made.count_rows()
    result = {"uri": made.uri, "copied": ds.version, "version": made.version, "num_rows": rows}
    summary = f"Copied version {ds.version} ({output.count(rows, 'row')}) to {destination}"
    output.report(as_json, result, summary)
