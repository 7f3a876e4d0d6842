"""Shapley values of a game that can only be played, not looked into."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from glassfit.arrays import FloatArray

MOST_EXACT_PLAYERS = 14
_SAMPLED_PLAYS = 20_000


def n_plays(n_players: int) -> int:
    """The most coalitions that `shapley_values` asks for at once."""
    return 2**n_players if n_players <= MOST_EXACT_PLAYERS else _n_orders(n_players) * (n_players + 1)


def _n_orders(n_players: int) -> int:
    return max(_SAMPLED_PLAYS // (2 * n_players), 4)


def shapley_values(
    play: Callable[[NDArray[np.bool_]], FloatArray], n_players: int, seed: int
) -> tuple[FloatArray, FloatArray]:
    """The values and their standard errors. `play` gives the worth of coalitions × players.

    Beyond `MOST_EXACT_PLAYERS` they are means over random orders, each with its reverse. They still
    add up exactly, and are exact for a game with no interaction beyond pairs.
    """
    if n_players <= MOST_EXACT_PLAYERS:
        return _exact(play, n_players), np.zeros(n_players)
    n_orders = _n_orders(n_players)
    turns = np.random.default_rng(seed).permuted(np.tile(np.arange(n_players), (n_orders, 1)), axis=1)
    gains = np.empty((2, *turns.shape))
    for gain, turn in zip(gains, (turns, n_players - 1 - turns), strict=True):
        coalitions = turn[:, None, :] < np.arange(n_players + 1)[:, None]
        worth = play(coalitions.reshape(-1, n_players)).reshape(n_orders, -1)
        gain[:] = np.take_along_axis(np.diff(worth), turn, axis=1)
    paired = gains.mean(axis=0)
    return paired.mean(axis=0), paired.std(axis=0, ddof=1) / np.sqrt(n_orders)


def _exact(play: Callable[[NDArray[np.bool_]], FloatArray], n_players: int) -> FloatArray:
    numbers = np.arange(2**n_players)
    coalitions = (numbers[:, None] >> np.arange(n_players)) & 1 == 1
    worth, sizes = play(coalitions), coalitions.sum(axis=1)
    weights = np.array([1 / (n_players * math.comb(n_players - 1, size)) for size in range(n_players)])
    others = [numbers[~coalitions[:, player]] for player in range(n_players)]
    return np.array(
        [weights[sizes[rest]] @ (worth[rest + 2**player] - worth[rest]) for player, rest in enumerate(others)]
    )
