def set_up_tensorschool(archive: str, from_pip: list[str], drive_folder: str) -> None:
    """Unpacks the checker and this lesson's files. Your own files are never overwritten."""
    import base64
    import importlib.util
    import io
    import os
    import subprocess
    import sys
    import tarfile
    import tempfile
    from pathlib import Path

    class SetUpFailed(Exception):
        def _render_traceback_(self) -> list[str]:  # IPython shows this, and not all this code
            return str(self).splitlines()

    def unpack(part: str, folder: Path, renew: tuple[str, ...] = ()) -> None:
        with tarfile.open(fileobj=io.BytesIO(base64.b64decode(archive))) as files:
            for member in (m for m in files if m.name.startswith(part)):
                path, content = folder / member.name.removeprefix(part), files.extractfile(member)
                if content and (path.suffix in renew or not path.exists()):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content.read())

    def install() -> None:
        if sys.version_info[:2] < (3, 11):  # noqa: UP036
            raise SetUpFailed("This lesson needs Python 3.11 or later.")
        folder = Path(tempfile.mkdtemp(prefix="tensorschool-"), "site-packages")
        if missing := [name for name in from_pip if not importlib.util.find_spec(name)]:
            print(f"Installing {', '.join(missing)}...")
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", str(folder)]
            done = subprocess.run([*pip, *missing], capture_output=True, errors="replace")
            if done.returncode:
                raise SetUpFailed(
                    f"Could not install {', '.join(missing)}. Check the internet connection, and "
                    f"run this cell again. Or run: %pip install {' '.join(missing)}\n"
                    f"pip said: {done.stderr.strip()[-500:]}"
                )
        unpack("package/", folder)
        sys.path.append(str(folder))
        importlib.invalidate_caches()

    def move_to_drive() -> None:
        """Colab deletes its own files after each session, so answers in files need Drive."""
        try:
            drive = importlib.import_module("google.colab.drive")
        except ImportError:
            return
        try:
            drive.mount("/content/drive")
            Path(drive_folder).mkdir(parents=True, exist_ok=True)
            os.chdir(drive_folder)
        except Exception as error:
            print(
                f"Warning: Google Drive is not connected ({error}). Colab will delete your .py "
                "files when this session ends. Download them before you leave."
            )

    spec = importlib.util.find_spec("tensorschool")
    installed = bool(spec and spec.origin)  # a plain folder of that name has no origin
    if not installed:
        install()
    if drive_folder:
        move_to_drive()
    # The checker that this cell carries needs the .checks files that were made with it.
    unpack("lesson/", Path.cwd(), renew=() if installed else (".checks",))
    if drive_folder:
        print(f"Write your answers in the .py files in {Path.cwd()}, and hand those in too.")
    print("Ready.")
