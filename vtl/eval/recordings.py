"""Finding the clips that were cut from one recording, where no name or column says so."""

from collections.abc import Iterator

import cv2
import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from vtl.eval.metrics import Array
from vtl.eval.vectors import unit_length

# Cosines, after the mean of all videos is taken off. On UCF101 and on CCTV clips, 98 in 100
# videos have no other recording as alike as this: of their own class, and of another.
_SAME_CLASS, _OTHER_CLASS = 0.6, 0.7
_ON_AVERAGE = 0.5
# Colours alone prove little, as all grey or dark videos share theirs, and nor do they disprove.
_MOST_FROM_COLOURS = 0.2
_MOST_OF_ALL_VIDEOS, _FEWEST_IN_A_PLACE = 0.25, 20
_ROWS_AT_A_TIME = 1000
_MOST_CLUSTERED = 5000  # its memory grows with the square


def colours_of(pictures: Array) -> Array:
    """A histogram of a video's colours, from pictures of count x height x width x BGR."""
    small = np.ascontiguousarray(pictures[:, ::4, ::4]).reshape(1, -1, 3)
    converted = cv2.cvtColor(small, cv2.COLOR_BGR2YCrCb)
    counts = cv2.calcHist([converted], [0, 1, 2], None, [8, 16, 16], [0, 256, *[64, 192] * 2])
    return unit_length(np.sqrt(counts.ravel()))


def _likeness(appearance: Array, colours: Array, rows: Array, columns: Array) -> Array:
    by_appearance, by_colours = (x[rows] @ x[columns].T for x in (appearance, colours))
    shift = ((by_colours - by_appearance) / 2).clip(-_MOST_FROM_COLOURS, _MOST_FROM_COLOURS)
    return np.asarray(by_appearance + shift)


def _links(appearance: Array, colours: Array, labels: Array, videos: Array) -> Iterator[Array]:
    """Pairs of videos that are much alike, or that belong to a set that is alike on the whole."""
    for start in range(0, len(videos), _ROWS_AT_A_TIME):
        rows = videos[start : start + _ROWS_AT_A_TIME]
        limits = np.where(labels[rows, None] == labels[videos], _SAME_CLASS, _OTHER_CLASS)
        first, second = np.nonzero(_likeness(appearance, colours, rows, videos) > limits)
        yield np.array([rows[first], videos[second]])
    for label in np.unique(labels[videos]):
        own = videos[labels[videos] == label]
        if 1 < len(own) <= _MOST_CLUSTERED:
            likeness = _likeness(appearance, colours, own, own)[np.triu_indices(len(own), 1)]
            tree = linkage(np.maximum(1 - likeness, 0), "average")
            clusters = fcluster(tree, 1 - _ON_AVERAGE, "distance")
            _, leaders, cluster = np.unique(clusters, return_index=True, return_inverse=True)
            yield np.array([own, own[leaders[cluster]]])


def _components(links: list[Array], count: int) -> Array:
    pairs = np.hstack(links)
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1])


def find_recordings(
    appearance: Array, colours: Array, labels: Array, groups: list[str], contents: list[str]
) -> Array:
    """A number for each video that its recording's clips share.

    Videos with the same group, or from files with the same content, always share one. Those with
    no group are also joined by how they look.
    """
    count, links = len(labels), []
    for names in (groups, contents):
        _, leaders, name = np.unique(names, return_index=True, return_inverse=True)
        named = np.flatnonzero(np.array(names) != "")
        links.append(np.array([named, leaders[name[named]]]))
    appearance, colours = (unit_length(x - x.mean(0)) for x in (appearance, colours))
    found = _links(appearance, colours, labels, np.flatnonzero(np.array(groups) == ""))
    alike = np.hstack([np.zeros((2, 0), int), *found])
    recordings = _components([*links, alike], count)
    # Classes that were filmed in one place look alike too. Holding all of it out would leave
    # nothing to learn from, and keeping its classes apart flatters none of them.
    is_a_place = np.bincount(recordings) > max(_MOST_OF_ALL_VIDEOS * count, _FEWEST_IN_A_PLACE)
    is_kept = (labels[alike[0]] == labels[alike[1]]) | ~is_a_place[recordings[alike[0]]]
    return _components([*links, alike[:, is_kept]], count)
