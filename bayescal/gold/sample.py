"""MOVED to `bayescal.gold.sampling`."""

from bayescal.gold.sampling import check_random_gold as check_random_gold  # MOVED
