"""A pipeline as a row of a matrix describes it, with choices that tuning may still have to make."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from cabinbench.pipeline.parts import Ask, Part, chains, settle, ways
from cabinbench.pipeline.pipeline import Branch, Pipeline
from cabinbench.pipeline.preprocessing import Preprocessing
from cabinbench.pipeline.stages import Extract, Stage
from cabinbench.registry.configured import Choose, Configured, components_in, walk


@dataclass(frozen=True, eq=False)
class Blueprint:
    """The parts of a pipeline on one dataset. Any may hold a `Choose` or a space to tune."""

    kinds: Mapping[str, str]  # of each modality
    preprocess: Mapping[str, Part]  # by modality
    settings: Mapping[str, Part]  # how windows are read, by axis
    extractors: Mapping[str, Part]  # by stream
    stages: Mapping[str, Part]  # by axis, in their order

    @cached_property
    def parts(self) -> dict[str, Part]:
        """All of them by axis, in the order of the data's way."""
        streams = {"extractor": self.extractors}
        return {"preprocess": self.preprocess, **self.settings, **streams, **self.stages}

    @cached_property
    def components(self) -> list[Configured]:
        return components_in(self.parts)

    @property
    def is_open(self) -> bool:
        """Whether anything is left for tuning to settle."""
        found = walk(self.parts)
        return any(isinstance(part, Choose) or getattr(part, "space", None) for part in found)

    def settle(self, ask: Ask) -> Blueprint:
        """With every choice made, and every tuned parameter set, as `ask` says."""
        parts = {axis: settle(part, axis, ask) for axis, part in self.parts.items()}
        return replace(
            self,
            preprocess=parts["preprocess"],
            settings={axis: parts[axis] for axis in self.settings},
            extractors=parts["extractor"],
            stages={axis: parts[axis] for axis in self.stages},
        )

    def assemble(self) -> Pipeline:
        """The unfitted pipeline of a blueprint that is settled."""
        preprocessing = {
            modality: Preprocessing(chains(self.preprocess[modality])[0], kind)
            for modality, kind in self.kinds.items()
        }
        stages = [Stage.of(a, link) for a, part in self.stages.items() for link in ways(part)[0]]
        branches = [
            branch
            for modality, chain in preprocessing.items()
            for stream in chain.stream_names(modality)
            if stream in self.extractors
            for branch in self._branches(modality, stream, stages[-1] if stages else None)
        ]
        used = {modality: chain for modality, chain in preprocessing.items() if chain.links}
        return Pipeline(used, branches, stages, **self.settings)  # type: ignore[arg-type]

    def _branches(self, modality: str, stream: str, classifier: Stage | None) -> Iterator[Branch]:
        found = chains(self.extractors[stream])
        names = ["+".join(link.name for link in chain) for chain in found]
        for place, (name, chain) in enumerate(zip(names, found)):
            name += f"#{place + 1}" if name in names[:place] else ""
            # Whichever component is handed the samples says how much of their past it wants.
            first = chain or (classifier.components if classifier else ())
            yield Branch(
                modality,
                stream,
                block=f"{stream}.{name}" if names[1:] else stream,
                stages=[Extract("extractor", link, stream) for link in chain],
                history=first[0].seconds("history") if first else 0.0,
            )
