"""The netCDF file: a JSON header and groups of numeric arrays, under one checksum."""

import hashlib
import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.files import PathLike, replacing
from bayescal.core.types import Arrays

FORMAT = "bayescal fit"
FORMAT_VERSION = 3


@dataclass(frozen=True)
class Group:
    """Arrays by name, the names of their leading axes, and coordinates as ``(dim, labels)``.

    The coordinates are for other readers of netCDF. `read` takes its ids from the header.
    """

    arrays: Arrays
    dims: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    coords: Mapping[str, tuple[str, np.ndarray]] = field(default_factory=dict)


def write(path: PathLike, header: dict[str, Any], groups: Mapping[str, Group]) -> None:
    """Write a header and groups of arrays."""
    listing = {
        title: {name: _entry(name, values) for name, values in group.arrays.items()}
        for title, group in groups.items()
    }
    text = json.dumps({**header, "arrays": listing}, allow_nan=False).encode("ascii")
    digest = hashlib.sha256(text)
    # HDF5 crashes the process if the disk refuses a write, so it writes to memory.
    image = io.BytesIO()
    with h5netcdf.File(image, "w") as file:
        _put(file, "header", np.frombuffer(text, "S1"), ("header_length",))
        for title, group in ((title, group) for title, group in groups.items() if group.arrays):
            folder = file.create_group(title)
            for name, (dim, labels) in group.coords.items():
                _put(folder, name, _as_coordinate(labels), (dim,))
            if beside := [name for name, (dim, _) in group.coords.items() if name != dim]:
                folder.attrs["coordinates"] = " ".join(beside)
            for name, values in group.arrays.items():
                if "text" not in listing[title][name]:
                    stored = _as_stored(values)
                    digest.update(stored.tobytes())
                    _put(folder, name, stored, group.dims.get(name, ()))
        file.attrs["format"] = np.bytes_(FORMAT)
        file.attrs["format_version"] = np.int32(FORMAT_VERSION)
        file.attrs["sha256"] = np.bytes_(digest.hexdigest())
    with replacing(path) as scratch:
        scratch.write_bytes(image.getvalue())  # a view of it, kept by an error, crashes at exit


def read(path: PathLike) -> tuple[dict[str, Any], dict[str, Arrays]]:
    """Return the header and the arrays by group, or say why the file cannot be trusted."""
    source = Path(path).expanduser()
    if not source.is_file():
        raise DataError(f"Cannot load {path}: there is no such file.")
    # Plain HDF5 reading skips netCDF's lists of dimensions, on which HDF5 can hang if damaged.
    with reporting_damage(path), h5py.File(source, "r") as file:
        _check_format(path, file.attrs)
        text = file["header"][...].tobytes()
        digest = hashlib.sha256(text)
        header = json.loads(text)
        groups: dict[str, Arrays] = {}
        for group, entries in header.pop("arrays").items():
            groups[group] = {}
            for name, entry in entries.items():
                if "text" in entry:
                    values = np.array(entry["text"], dtype=str)
                else:
                    stored = _as_stored(file[group][name][...])
                    digest.update(stored.tobytes())
                    values = stored.astype(entry["dtype"], copy=False)
                groups[group][name] = values.reshape(entry["shape"])
        if digest.hexdigest() != _text(file.attrs["sha256"]):
            raise ValueError("its contents do not match their checksum")
    return header, groups


@contextmanager
def reporting_damage(path: PathLike) -> Iterator[None]:
    """Turn whatever a broken file makes a library raise into one clear error."""
    try:
        yield
    except DataError:
        raise
    except PermissionError as error:
        raise DataError(f"Cannot load {path}: permission denied.") from error
    except (OSError, RuntimeError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise DataError(
            f"Cannot load {path}: it is damaged, or is not a file written by fit.save ({error})."
        ) from error


def _check_format(path: PathLike, attributes: Mapping[str, Any]) -> None:
    if _text(attributes.get("format", "")) != FORMAT:
        raise DataError(f"Cannot load {path}: it is damaged, or was not written by fit.save.")
    version = int(np.asarray(attributes["format_version"]).item())
    if version > FORMAT_VERSION:
        raise DataError(
            f"Cannot load {path}: it has the newer format version {version}, and this release "
            f"reads up to version {FORMAT_VERSION}. Upgrade bayescal."
        )
    if version < 1:
        raise ValueError(f"there is no format version {version}")


def _text(attribute: Any) -> str:
    return str(np.asarray(attribute).astype(str).item())


def _entry(name: str, values: np.ndarray) -> dict[str, Any]:
    values = np.asarray(values)
    if values.dtype.kind == "U":
        return {"shape": values.shape, "text": values.ravel().tolist()}
    if values.dtype.kind not in "biuf" or values.dtype.itemsize > 8:
        raise DataError(f"Cannot save {name!r}: netCDF has no type for {values.dtype} values.")
    return {"shape": values.shape, "dtype": values.dtype.name}


def _as_stored(values: np.ndarray) -> np.ndarray:
    """Convert to a little-endian type that netCDF has."""
    values = np.asarray(values)
    name = {"bool": "int8", "float16": "float32"}.get(values.dtype.name, values.dtype.name)
    return values.astype(np.dtype(name).newbyteorder("<"), copy=False)


def _as_coordinate(labels: np.ndarray) -> np.ndarray:
    """Keep numbers, and write any other ids as text that netCDF can hold."""
    if labels.dtype.kind in "iuf":
        return _as_stored(labels)
    text = (str(label).replace("\0", "\\0").encode(errors="backslashreplace") for label in labels)
    return np.array([one.decode() for one in text], h5py.string_dtype())


def _put(folder: Any, name: str, values: np.ndarray, dims: tuple[str, ...]) -> None:
    dims = (*dims, *(f"{name}_dim_{axis}" for axis in range(len(dims), values.ndim)))
    for dim, size in zip(dims, values.shape, strict=True):
        if dim not in folder.dimensions:
            folder.dimensions[dim] = size
    folder.create_variable(name, dims, data=values)
