"""Reads the headers of video codecs, whose fields are not whole bytes."""


class Bits:
    def __init__(self, data: bytes) -> None:
        self._bits = (byte >> shift & 1 for byte in data for shift in reversed(range(8)))

    def take(self, count: int = 1) -> int:
        """Past the end, this raises StopIteration."""
        value = 0
        for _ in range(count):
            value = 2 * value + next(self._bits)
        return value

    def skip_golomb(self, count: int = 1) -> None:
        """Pass over Exp-Golomb numbers: some zeros, a one, and as many bits again."""
        for _ in range(count):
            zeros = 0
            while not self.take():
                zeros += 1
            self.take(zeros)
