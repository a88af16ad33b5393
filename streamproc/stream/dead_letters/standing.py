"""Whether a dead letter may be replayed. The input topic alone says so: there is no other state to get out of step."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from typing import Any

from aiokafka import TopicPartition

from streamproc.config.pipeline import Pipeline
from streamproc.stream.dead_letters.letters import Letter
from streamproc.stream.envelopes import Envelopes, Incoming, foreign
from streamproc.stream.tailing import read_between

REPLAY_OF = "streamproc-replay-of"


class Standing(StrEnum):
    WAITING = "waiting"
    REPLAYED = "replayed"
    SUPERSEDED = "superseded"
    """The input has a later message with its key."""
    EXPIRED = "expired"
    """The input no longer has the record, so it may have lost a later version or a replay too."""


class Standings:
    def __init__(self, pipeline: Pipeline, letters: Iterable[Letter]) -> None:
        self.letters = {letter.id: letter for letter in letters}
        self.read_up_to: dict[int, int] = {}
        self._topic = pipeline.kafka_names.input
        self._envelopes = Envelopes(pipeline)
        self._standings = dict.fromkeys(self.letters, Standing.EXPIRED)
        self._by_place: dict[tuple[int, int], list[Letter]] = defaultdict(list)
        self._by_key: dict[tuple[int, bytes], list[Letter]] = defaultdict(list)
        for letter in self.letters.values():
            self._by_place[letter.partition, letter.offset].append(letter)
            if letter.key is not None:
                self._by_key[letter.partition, letter.key].append(letter)

    def __getitem__(self, letter: Letter) -> Standing:
        return self._standings[letter.id]

    def waiting(self, letters: Iterable[Letter]) -> list[Letter]:
        return [letter for letter in letters if self[letter] is Standing.WAITING]

    async def catch_up(self, reader: Any, partitions: Iterable[Any]) -> None:
        """Reads the input from its oldest dead record on, or from where the last call ended."""
        oldest: dict[int, int] = {}
        for partition, offset in self._by_place:
            oldest[partition] = min(offset, oldest.get(partition, offset))
        ends = await reader.end_offsets([tp for tp in partitions if tp.partition in oldest])
        spans = {tp: (self.read_up_to.get(tp.partition, oldest[tp.partition]), end) for tp, end in ends.items()}
        async for message in read_between(reader, spans):
            self._note(Incoming.of(message))
        self.read_up_to |= {tp.partition: end for tp, end in ends.items()}

    def partition_of(self, letter: Letter) -> Any:
        return TopicPartition(self._topic, letter.partition)

    def _note(self, message: Incoming) -> None:
        for letter in self._by_place.get((message.partition, message.offset), ()):
            if letter.id == self._envelopes.id_of(message):  # else the topic has been recreated
                self._standings[letter.id] = Standing.WAITING
                self.letters[letter.id] = replace(
                    letter, key=message.key, value=message.value, headers=foreign(message.headers), is_whole=True
                )
                if letter.key is None and message.key is not None:
                    self._by_key[message.partition, message.key].append(letter)
        replayed = (dict(message.headers).get(REPLAY_OF) or b"").decode(errors="replace")
        if replayed in self._standings:
            self._standings[replayed] = Standing.REPLAYED
        if message.key is not None:
            for letter in self._by_key.get((message.partition, message.key), ()):
                if letter.offset < message.offset and self[letter] is not Standing.REPLAYED:
                    self._standings[letter.id] = Standing.SUPERSEDED
