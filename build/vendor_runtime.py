"""Cut the parts of ONNX Runtime Web that the Try-it page runs, with their licences. Needs npm and pip.

They ship compressed inside the package, so that `build --try-it` needs neither Node nor a download.
"""

import base64
import hashlib
import io
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

VERSION = "1.31.1"
# As `npm view onnxruntime-web@VERSION dist.integrity` prints it.
INTEGRITY = "sha512-5GeH+bWQ+HxM10z7erGlsWqryrwMbSvm/1tkIsKTT48g0fI19VXVVC435t4t7VsPdSQeS7NmuZPXrQ73k82URw=="
TARGET = Path(__file__).resolve().parents[1] / "jaxcore" / "export" / "assets" / "onnxruntime-web.tar.xz"
CODE = {"runtime.mjs": "ort.wasm.bundle.min.mjs", "runtime.wasm": "ort-wasm-simd-threaded.wasm"}
# The npm package holds no licence text. The same release's wheel does.
NOTICES = {"onnxruntime.LICENSE.txt": "LICENSE", "onnxruntime.NOTICES.txt": "ThirdPartyNotices.txt"}

with tempfile.TemporaryDirectory() as scratch:
    subprocess.run(["npm", "pack", "--silent", f"onnxruntime-web@{VERSION}"], cwd=scratch, check=True)
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", f"onnxruntime=={VERSION}"]
    subprocess.run(download, cwd=scratch, check=True)
    (packed,) = Path(scratch).glob("*.tgz")
    (wheel,) = Path(scratch).glob("*.whl")
    if f"sha512-{base64.b64encode(hashlib.sha512(packed.read_bytes()).digest()).decode()}" != INTEGRITY:
        sys.exit(f"{packed.name} does not have the pinned digest.")
    with tarfile.open(packed) as package, zipfile.ZipFile(wheel) as licences:
        files = {name: package.extractfile(f"package/dist/{path}").read() for name, path in CODE.items()}
        files |= {name: licences.read(f"onnxruntime/{path}") for name, path in NOTICES.items()}

TARGET.parent.mkdir(exist_ok=True)
with tarfile.open(TARGET, "w:xz", preset=9) as archive:
    for name, content in files.items():
        member = tarfile.TarInfo(name)
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
