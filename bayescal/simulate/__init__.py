"""Simulated crowds, review panels and tournaments, with the truth behind them."""

from bayescal.simulate.criteria import CriteriaPanel, CriteriaTruth
from bayescal.simulate.crowd import Crowd, CrowdTruth
from bayescal.simulate.panel import Panel, PanelTruth
from bayescal.simulate.tournament import Tournament, TournamentTruth

__all__ = [
    "CriteriaPanel",
    "CriteriaTruth",
    "Crowd",
    "CrowdTruth",
    "Panel",
    "PanelTruth",
    "Tournament",
    "TournamentTruth",
]
