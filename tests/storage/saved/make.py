"""Save a small fit of every model that has none yet: python -m tests.storage.saved.make.

The files stand for those that users hold, so never remake or edit one after a release. The JSON
beside each holds the tables that the fit gave before it was saved.
"""

import json
from pathlib import Path

from bayescal.storage.container import FORMAT_VERSION
from tests.storage.examples import built_in_models, small_fit, tables

if __name__ == "__main__":
    for name, model in built_in_models().items():
        path = Path(__file__).with_name(f"v{FORMAT_VERSION}-{name}.nc")
        if not path.exists():
            fit = small_fit(model(), levels=["low", "high"])
            fit.save(path)
            lines = [
                f"{json.dumps(title)}: {table.to_json(orient='split')}"
                for title, table in tables(fit).items()
            ]
            path.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
