"""Keeps the memory of a screening's temporary arrays in the process, for the next ones to use."""

# Just under the most that glibc's threshold can rise to.
BLOCK_BYTES = 31 * 2**20


def keep_freed_memory() -> None:
    """Raise glibc's dynamic mmap threshold, which follows the largest block freed so far. See mallopt(3).

    glibc then keeps up to twice that much free memory. Otherwise it hands large arrays back to the system,
    and faulting their pages in again takes a twelfth of a screening's time. Other allocators are unaffected.
    """
    bytes(BLOCK_BYTES)
