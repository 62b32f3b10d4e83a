"""Which format a file has: by its first bytes where they tell, and else by its name."""

import gzip
import re
from pathlib import Path

from daq_service.errors import InputError
from daq_service.formats.delimited import workbooks
from daq_service.formats.delimited.table import PARQUET_SUFFIXES

# Format: its reader's module and function, its extensions, and how its files begin.
FORMATS = {
    "MAT": ("matlab", "read_mat", (".mat",), rb"MATLAB \d\.\d MAT-file"),
    "TDMS": ("tdms", "read_tdms", (".tdms",), rb"TDSm"),
    "HDF5": ("hdf5", "read_hdf5", (".h5", ".hdf5", ".hdf", ".he5"), rb"\x89HDF"),
    "LVM": ("lvm", "read_lvm", (".lvm",), rb"(\xef\xbb\xbf)?LabVIEW Measurement[\t,]"),
    "UFF": (
        "uff",
        "read_uff",
        (".uff", ".unv", ".uf", ".uff58", ".ufb", ".uff58b", ".bunv"),
        rb" {4}-1 *\r?\n {2,4}\d{2,4}(b | *\r?\n[^\n]*[A-Za-z]{2})",
    ),
    "WAV": ("sound", "read_sound", (".wav", ".w64", ".rf64"), rb"(RIF[FX]|RF64)....WAVE"),
    "FLAC": ("sound", "read_sound", (".flac",), rb"fLaC"),
    "AIFF": ("sound", "read_sound", (".aif", ".aiff"), rb"FORM....AIF[FC]"),
    "NPY": ("arrays", "read_npy", (".npy",), rb"\x93NUMPY"),
    "NPZ": ("arrays", "read_npz", (".npz",), None),
    "Parquet": ("parquet", "read_parquet", PARQUET_SUFFIXES, rb"PAR1[\x00-\x1f]"),
    "workbook": ("text", "read_workbook", workbooks.SUFFIXES, None),
    "text": ("text", "read_text", (".csv", ".tsv", ".txt", ".dat", ".asc", ".prn", ".text"), None),
}
_SUFFIXES = {suffix: name for name, (_, _, suffixes, _) in FORMATS.items() for suffix in suffixes}
_CONVERT = "which rigwatch does not read; export the signals as HDF5, MAT, Parquet or CSV"
# How a file begins, or its extension: what it is, and the remedy.
_NOT_READ = (
    (rb"TDSh", ".tdms_index", "an index that holds no samples; give the .tdms file"),
    (rb"\x89MCAP", ".mcap", "an MCAP file; if it is one segment of a run, give the run's folder"),
    (rb"PK\x03\x04", ".zip", "a ZIP archive; unpack it, or give a workbook its extension"),
    (rb"\x1f\x8b\x08", "", "a gzip archive; end its name in .gz"),
    (rb"7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd", ".tar", "an archive; unpack it"),
    (rb"MDF {5}|UnFinMF ", ".mf4 .mdf", f"an ASAM MDF file, {_CONVERT}"),
    (rb"MULTI_STREAM_FILE", ".dxd .dxz .d7d", f"a Dewesoft file, {_CONVERT}"),
    (rb"\|CF,\d", "", f"an imc FAMOS file, {_CONVERT}"),
    (None, ".tdm .tdx", f"a DIAdem TDM file, {_CONVERT}"),
    (None, ".wfm .isf .trc", f"an oscilloscope's waveform file, {_CONVERT}"),
    (rb"ARROW1|FEA1", ".feather .arrow", f"an Arrow (Feather) file, {_CONVERT}"),
    (rb"CDF[\x01\x02\x05]", "", f"a classic NetCDF file, {_CONVERT}"),
    (rb"SQLite format 3", "", f"an SQLite database, {_CONVERT}"),
    (rb"\x80[\x02-\x05]", ".pkl .pickle", f"a Python pickle, {_CONVERT}"),
    (rb"OggS|ID3[\x02-\x04]", ".mp3 .m4a .ogg", "lossy sound (MP3, Ogg or AAC); give WAV or FLAC"),
    (re.escape(workbooks.OLD_EXCEL), "", "an Office document; give a workbook its extension"),
    (rb"%PDF-", "", "a PDF document; give the recording itself"),
    (rb"\x89PNG|\xff\xd8\xff", "", "a picture (PNG or JPEG); give the recording itself"),
)
_NOT_RECORDINGS = re.compile(r"\.|~\$|(manifest|readme|licen[cs]e|notes)\b", re.IGNORECASE)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_recording_file(path: Path) -> bool:
    """Judged by its name. Snapshots named by their time often have no extension."""
    suffix = _suffix(path)
    known = suffix in _SUFFIXES or not suffix or suffix[1:].isdigit()
    return known and not _NOT_RECORDINGS.match(path.name) and path.is_file()


def format_of(path: Path) -> str:
    """Raises InputError, with the name of a format that is not read."""
    with gzip.GzipFile(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        head = file.read(512)
    for name, (*_, start) in FORMATS.items():
        if start and re.match(start, head, re.DOTALL):
            return name
    suffix = _suffix(path)
    named = _SUFFIXES.get(suffix, "text")
    if named == "workbook" and not head.startswith(workbooks.SIGNATURES):
        named = "text"
    for start, suffixes, what in _NOT_READ if named == "text" else ():
        if suffix in suffixes.split() or (start and re.match(start, head)):
            raise InputError(f"{path}: {what}")
    return named
