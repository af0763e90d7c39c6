"""Files put through the real importer, without a job."""

from labeler.services.images import importing


def add_files(project, files):
    """One outcome for each `NewFile`, in their order."""
    importer = importing.Importer(project)
    return [outcome for batch in importing.in_batches(files) for outcome in importer.record(importer.check(batch))]
