"""Formats that are not read, known by their first bytes, and the way out of each."""

import re

from annotaudit.errors import AnnotauditError
from annotaudit.reading.formats.file import File

_SAVE = "Save its table as CSV or Parquet."
_UNPACK = "Unpack it first."
_PICKLE = (
    "Loading one can run any code, so annotaudit never does. If you trust it, save its table as "
    "CSV, as with pandas.read_pickle(FILE).to_csv('labels.csv')."
)
_FORMATS = (
    (
        rb"\x80[\x02-\x05]|[\]}]q\x00|\([dl]p[01]\r?\n|c(copy_reg|pandas[\w.]*)\n\w+\n[pq]",
        "a Python pickle",
        _PICKLE,
    ),
    (
        rb"RD[XAB][23]\n|[XB]\n[\x00\x02\x03]\x00\x00|A\n[23]\n\d{6}\n",
        "an R data file",
        "In R, load it with readRDS() or load(), and save its table with write.csv().",
    ),
    (
        rb"ARROW1\x00|FEA1|\xff{4}..\x00\x00",
        "an Arrow or Feather file",
        "Save it as Parquet, as with a Hugging Face dataset's to_parquet().",
    ),
    (rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\x00", "a Stata file", _SAVE),
    (rb"\$FL[23]@", "an SPSS file", _SAVE),
    (rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}", "a SAS file", _SAVE),
    (rb"MATLAB \d\.\d MAT-file", "a MATLAB file", _SAVE),
    (rb"\x93NUMPY", "a NumPy array", _SAVE),
    (rb"\x89HDF", "an HDF5 file", _SAVE),
    (rb"SQLite format 3\x00", "an SQLite database", _SAVE),
    (rb".{8}DUCK.\x00", "a DuckDB database", _SAVE),
    (rb"Obj\x01", "an Avro file", _SAVE),
    (rb"%PDF-", "a PDF", _SAVE),
    (rb"x[\x01\x9c\xda]|x\^.{,60}[\x00-\x08]", "packed with zlib, as joblib's pickles are", _SAVE),
    (rb"\x28\xb5\x2f\xfd", "packed with Zstandard", _UNPACK),
    (rb"7z\xbc\xaf", "a 7z archive", _UNPACK),
    (rb"Rar!\x1a", "a RAR archive", _UNPACK),
    (rb".{257}ustar[ \x00]{2}|.{257}ustar\x0000", "a tar archive", _UNPACK),
)


def refuse(file: File) -> None:
    head = file.head(300)
    for start, format, way_out in _FORMATS:
        if re.match(start, head, re.S):
            raise AnnotauditError(f"{file.name} is {format}, which cannot be read. {way_out}")
