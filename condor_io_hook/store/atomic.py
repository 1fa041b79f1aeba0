import os


def replace_file(path: str, data: bytes) -> None:
    """Replace a file at one stroke, so that a reader or a crash never finds half of it."""
    directory, name = os.path.split(path)
    draft = os.path.join(directory, f".{name}.new")  # HTCondor and node_exporter skip this name
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW), "wb") as file:
        os.fchmod(file.fileno(), 0o644)
        file.write(data)
    os.replace(draft, path)
