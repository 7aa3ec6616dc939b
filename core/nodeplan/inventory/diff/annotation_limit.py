"""The API server's limit on all the annotations of one node, which nodeplan's record counts toward."""

from collections.abc import Mapping

from nodeplan.kube.syntax import MOST_ANNOTATION_BYTES


def excess_of_annotations(annotations: Mapping[str, str], record_key: str, record: str | None) -> str:
    """Why the server would refuse these with the record in its place, or nothing."""
    whole = {**annotations, record_key: record}
    size = len("".join([key + value for key, value in whole.items() if value is not None]).encode())
    if size <= MOST_ANNOTATION_BYTES:
        return ""
    largest = max(whole, key=lambda key: len(whole[key] or ""))
    return (
        f"its annotations would hold {size:,} bytes with nodeplan's record; Kubernetes allows "
        f"{MOST_ANNOTATION_BYTES:,}. The largest is {largest}."
    )
