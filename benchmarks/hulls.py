"""How much of one convex hull lies in another, where they have too few dimensions to have a volume."""

import numpy as np
from scipy.optimize import nnls

_WEIGHT = 1e3  # of the condition that a point's shares sum to 1


def sample(corners, count, rng):
    """Points of the hull. They are uniform in it when it is a simplex, as that of a text's tokens is."""
    return rng.dirichlet(np.ones(len(corners)), count) @ corners


def distances(points, corners):
    """From each point to the nearest point of the hull."""
    centre = corners.mean(0)
    points, corners = points - centre, corners - centre
    basis, small = np.linalg.qr(corners.T)  # the search needs only the dimensions that the hull spans
    weight = _WEIGHT * max(np.abs(small).max(), 1e-12)
    system = np.vstack([small, np.full(len(corners), weight)])
    shares = np.array([nnls(system, np.append(each, weight), maxiter=100 * len(corners))[0] for each in points @ basis])
    return np.linalg.norm(points - shares @ corners, axis=1)


def radius(corners):
    return np.sqrt(np.square(corners - corners.mean(0)).sum(1).mean())
