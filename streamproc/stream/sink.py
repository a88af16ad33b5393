"""Writes what has become of an input message to the output topic or the dead-letter topic."""

import logging
from collections import Counter

from streamproc.errors import CAUSES, RecordError, ServiceError
from streamproc.extraction.result import Result, row_of
from streamproc.stream.codecs import ResultEncoder
from streamproc.stream.delivery.interface import Delivery
from streamproc.stream.messages import Incoming, dead_letter_for, id_of, output_for, pointer_to
from streamproc.stream.settings import StreamSettings

log = logging.getLogger(__name__)


class Sink:
    def __init__(self, settings: StreamSettings, codec: ResultEncoder, delivery: Delivery) -> None:
        self.outcomes = Counter(extracted=0, dead_letter=0, tombstone=0, skipped=0, correction=0)
        self.causes = Counter(dict.fromkeys(CAUSES, 0))  # a series that starts at 1 shows no increase
        self._settings = settings
        self._codec = codec
        self._delivery = delivery

    async def write_result(self, message: Incoming, result: Result | None) -> None:
        """Without a result, a tombstone. Raises RecordError if the output topic refuses it."""
        names = self._settings.names
        outgoing = output_for(message, names, {"id": id_of(message, names.group)} if result is None else result.meta)
        row = None if result is None else row_of(result, include_meta=self._settings.include_meta)
        await self._delivery.write(await self._codec.encode(row, outgoing, message.topic), message)
        self.outcomes["correction" if message.correction else "tombstone" if result is None else "extracted"] += 1

    async def write_dead_letter(self, message: Incoming, error: RecordError) -> None:
        letter = dead_letter_for(message, self._settings.names, error)
        place = f"Partition {message.partition}, offset {message.offset} of {message.topic}"
        # The input may have fitted its own topic only because it was compressed.
        for attempt, compress in ((letter, False), (letter, True), (pointer_to(letter), False)):
            try:
                await self._delivery.write(attempt, message, compress=compress)
            except RecordError as refusal:
                reason = refusal.message
                continue
            if attempt is not letter:
                log.warning("%s is too large for %s. Its dead letter only points to it.", place, letter.topic)
            log.info("%s is a dead letter: %s.", place, error.cause)
            self.outcomes["dead_letter"] += 1
            self.causes[error.cause] += 1
            return
        raise ServiceError(f"Kafka takes no dead letter: {reason}")
