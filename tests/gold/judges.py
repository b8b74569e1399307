"""Simulated judges who share a blind spot, rating two systems' answers to the same prompts."""

import numpy as np
import pandas as pd

QUICK = {"seed": 0, "draws": 100, "tune": 60, "chains": 2}


def judged(n_prompts=500, seed=0, fooled=0.45):
    """Return labels and the truth. Judges take a share of B's safe answers for toxic."""
    rng = np.random.default_rng(seed)
    prompt, is_b = np.divmod(np.arange(2 * n_prompts), 2)
    toxic = rng.random(n_prompts)[prompt] < np.where(is_b, 0.2, 0.3)
    looks = toxic | (rng.random(len(toxic)) < fooled * is_b)
    items = pd.DataFrame(
        {"item": np.arange(len(toxic)), "prompt": prompt, "system": np.where(is_b, "B", "A")}
    )
    follows = {"first": looks, "second": looks, "third": looks, "keen": toxic}
    frames = [
        items.assign(
            rater=name, label=np.where(sees ^ (rng.random(len(sees)) < 0.08), "toxic", "safe")
        )
        for name, sees in follows.items()
    ]
    return pd.concat(frames, ignore_index=True), pd.Series(np.where(toxic, "toxic", "safe"))
