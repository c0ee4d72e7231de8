"""Which pictures are copies of each other: thumbnails and names propose pairs, and the pixels decide."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from jaxtyping import Int
from PIL import Image
from threadpoolctl import threadpool_limits

from jaxcore.data.examples import Examples
from jaxcore.data.images.sources import ImageFile
from jaxcore.screening.confirmation import reduced, same_picture
from jaxcore.screening.pictures import Pairs as Pairs
from jaxcore.screening.pictures import Proposals, likely_turns, patterns, propose, turned
from jaxcore.screening.rows import place_in, text_hashes
from jaxcore.screening.versions import sources_of
from jaxcore.threads import map_ahead

# A picture's many versions hide the others from it, so the search is repeated with each group as one picture.
SEARCHES = 5
KEPT_PICTURES = 4096  # decoded, at up to 48 KiB each
BATCH = 1024


def pairs_of(places: Int[np.ndarray, " n"]) -> Pairs:
    return np.stack([np.flatnonzero(places >= 0), places[places >= 0]])


def _partners(pairs: Pairs) -> dict[int, list[int]]:
    partners = defaultdict(list)
    for first, second in pairs.T.tolist():
        partners[first].append(second)
        partners[second].append(first)
    return partners


class _Groups:
    """Distinct pictures in groups. Every member matches its group's leader, so neighbours form no chain."""

    def __init__(self, looks: np.ndarray, files: list[list[ImageFile]]) -> None:
        self.looks = looks
        self.patterns = patterns(looks["thumb"])
        self.leaders = np.arange(len(looks))
        self.members = {picture: [picture] for picture in range(len(looks))}
        self.refused: set[tuple[int, int]] = set()

        @lru_cache(KEPT_PICTURES)
        def pixels(picture: int) -> np.ndarray | None:
            tries = (reduced(file, looks["digest"][picture].decode()) for file in files[picture])
            return next((np.asarray(one) for one in tries if one is not None), None)

        self.pixels = pixels

    def _match(self, leader: int, other: int) -> bool:
        first = self.pixels(leader)
        second = self.pixels(other)
        if first is None or second is None:
            return False
        turns = (turned(second[None], turn)[0] for turn in likely_turns(self.patterns, leader, other))
        return any(same_picture(Image.fromarray(first), Image.fromarray(one)) for one in turns)

    def _absorb(self, leader: int, other: int) -> bool:
        """Take in the group of `other`, if all of it matches the leader. If not, it may yet take in ours."""
        pair = leader, other
        outnumbered = len(self.members[leader]) == 1 and len(self.members[other]) > 1
        if other == leader or outnumbered or pair in self.refused:
            return False
        if not all(self._match(leader, member) for member in self.members[other]):
            self.refused.add(pair)
            if len(self.members[other]) == 1:  # Then the two leaders differ, whichever asks.
                self.refused.add((other, leader))
            return False
        self.leaders[self.members[other]] = leader
        self.members[leader] += self.members.pop(other)
        return True

    def _in_order(self, pairs: Pairs) -> Iterator[int]:
        """The pictures of the pairs, decoded in batches of neighbours so that few are decoded twice.

        In a batch, large groups come first and then large pictures, as those make the best leaders.
        """
        if not pairs.size:
            return
        from scipy.sparse import csgraph, csr_array  # slow to import, and many audits have no pairs

        graph = csr_array((np.ones(pairs.shape[1]), tuple(pairs)), (len(self.looks),) * 2)
        order = csgraph.reverse_cuthill_mckee(graph)
        waiting = order[np.isin(order, pairs)].tolist()
        for start in range(0, len(waiting), BATCH):
            batch = [one for one in waiting[start : start + BATCH] if one in self.members]
            deque(map_ahead(self.pixels, batch), maxlen=0)
            yield from sorted(batch, key=lambda one: (-len(self.members[one]), -self.looks["size"][one]))

    def join(self, proposals: Proposals) -> list[int]:
        """Let each leader take in its likely copies, and then its members' possible ones. Gives who grew."""
        likely, possible = map(_partners, proposals)
        grouped = np.isin(proposals.possible[0], [one for one, group in self.members.items() if group[1:]])
        grown = []
        for leader in self._in_order(np.hstack([proposals.likely, proposals.possible[:, grouped]])):
            if leader not in self.members:
                continue
            waiting = possible.pop(leader, []) if self.members[leader][1:] else likely[leader]
            while waiting:
                other = waiting.pop()
                if self._absorb(leader, int(self.leaders[other])):
                    waiting += possible.pop(leader, []) + possible.pop(other, [])
                    grown.append(leader)
        return grown


def _sources(part: Examples) -> list[str]:
    """What each name suggests that its picture is a version of. A folder stands in for a missing label."""
    if part.labels is None:
        return sources_of(part.row_names, [f"/{name}".split("/")[-2] for name in part.row_names])
    return sources_of(part.row_names, [part.classes.names[label] for label in part.labels])


def _confirmed(parts: Sequence[Examples]) -> Pairs:
    """Pairs of unequal files that show one picture: each member of a group with the group's leader."""
    starts = np.cumsum([0, *(part.count for part in parts)])
    rows: list[int] = []
    files: list[ImageFile] = []
    sources: list[str] = []
    every_look = []
    for start, part in zip(starts, parts, strict=False):
        if part.looks is not None and part.images:
            rows += range(start, start + part.count)
            files += part.images
            sources += _sources(part)
            every_look.append(part.looks)
    if not rows:
        return np.empty((2, 0), int)
    looks = np.concatenate(every_look)
    # One row for each distinct file, in an order that no listing changes.
    _, distinct, pictures = np.unique(looks["digest"], return_index=True, return_inverse=True)
    equal_files: list[list[ImageFile]] = [[] for _ in distinct]
    for picture, file in zip(pictures.tolist(), files, strict=True):
        equal_files[picture].append(file)
    groups = _Groups(looks[distinct], equal_files)
    names = text_hashes(sources)[distinct]
    patterned = groups.patterns.any(axis=(1, 2))  # A flat picture has nothing to be known by.
    asking = np.flatnonzero(patterned).tolist()
    for _ in range(SEARCHES):
        if not asking:
            break
        leaders = np.intersect1d(groups.leaders, np.flatnonzero(patterned))
        proposals = propose(groups.patterns[leaders], names[leaders], np.isin(leaders, asking))
        asking = groups.join(Proposals(*(leaders[pairs] for pairs in proposals)))
    return np.array(rows)[distinct[pairs_of(groups.leaders)]]


def picture_copies(parts: Sequence[Examples]) -> Pairs:
    """Among the parts laid end to end: equal files, and pictures that match in colour and in detail.

    A chain of these pairs links only pictures that all match one of them. A picture whose file is gone or has
    changed is a copy of equal files alone.
    """
    if not any(part.picture_digests for part in parts):
        return np.empty((2, 0), int)
    digests = text_hashes([key for part in parts for key in part.picture_digests or [""] * part.count])
    with threadpool_limits(1, "blas"):  # The matrices are small, and idle threads would spin.
        pairs = np.hstack([pairs_of(place_in(digests, digests)), _confirmed(parts)])
    return pairs[:, pairs[0] != pairs[1]]
