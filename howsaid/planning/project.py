"""The plan of a whole config, validated against its corpora."""

from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from howsaid.config.loading import load_config
from howsaid.config.project import Config
from howsaid.config.training import Training
from howsaid.config.yaml_file import read_yaml
from howsaid.corpora.load import load_corpus
from howsaid.corpora.paths import make_absolute_path
from howsaid.digests import compute_code_digest, compute_digest, compute_template_digest
from howsaid.errors import UserError
from howsaid.planning.corpus import CorpusPlan, plan_corpus
from howsaid.planning.features import FeaturePlanner
from howsaid.planning.fusion import FusionPlan, plan_fusion
from howsaid.planning.ownership import (
    check_output_directories,
    check_source_files,
    list_other_studies,
)
from howsaid.planning.pfc import PfcPlan, plan_pfc
from howsaid.planning.work import Stamp
from howsaid.storage import compute_checksum


@dataclass(frozen=True)
class Project:
    config: Config
    corpora: dict[str, CorpusPlan]
    features: FeaturePlanner
    fusion: dict[str, FusionPlan]
    pfc: dict[str, PfcPlan]

    @property
    def studies(self) -> list[FusionPlan | PfcPlan]:
        return [*self.fusion.values(), *self.pfc.values()]

    @cached_property
    def other_studies(self) -> list[Path]:
        """The finished studies of other configs in this directory, which the index also links."""
        return list_other_studies(self.config)

    @cached_property
    def index_stamp(self) -> Stamp:
        reports = [study.report_stamp for study in self.studies]
        others = [(path, compute_checksum(path / "headline.json")) for path in self.other_studies]
        code = compute_code_digest("howsaid.reports.index"), compute_template_digest("index.html")
        return Stamp("index", compute_digest(reports, others, list(self.corpora), code))

    @property
    def cache_paths(self) -> set[Path]:
        """The cache entries that this config uses."""
        features = self.features
        used = {*features.shards, *features.vocabularies, *features.models, *features.pins}
        audio_directory = self.config.cache / "embedded_audio"
        prefix = f"{make_absolute_path(audio_directory)}/"
        clip_paths = (str(c.path) for p in self.corpora.values() for c in p.corpus.clips.values())
        used |= {
            audio_directory / path.removeprefix(prefix).partition("/")[0]
            for path in clip_paths
            if path.startswith(prefix)
        }
        return used.union(*(study.cache_paths for study in self.studies))


def plan_project(config: Config) -> Project:
    """Plan all jobs of `config`.

    Raises:
        UserError: With every problem that planning can detect.
    """
    project, problems = plan_valid_entries(config)
    if problems:
        raise UserError(*problems)
    return project


def plan_valid_entries(config: Config) -> tuple[Project, list[str]]:
    """Return the plan of the valid corpora and studies of `config`, and the others' problems."""
    project = Project(config, {}, FeaturePlanner(config.cache), {}, {})
    corpora, features = project.corpora, project.features
    problems: list[str] = []

    @contextmanager
    def collect_problems(key: str) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            problems.extend(p if p.startswith(key) else f"{key}: {p}" for p in error.problems)
        except OSError as error:
            problems.append(f"{key}: {error}. Check the path, its permissions and the free space.")

    for name, settings in config.corpora.items():
        with collect_problems(f"corpora.{name}"):
            corpus = load_corpus(name, settings, config.cache)
            check_source_files(config, name, corpus.source_files)
            corpora[name] = plan_corpus(corpus, settings, features, _get_training(config, name))
    for name, fusion in config.fusion.items():
        with collect_problems(f"fusion.{name}"):
            if corpora.keys() >= set(fusion.all_corpus_names):
                project.fusion[name] = plan_fusion(name, fusion, corpora, features)
    for name, plan in corpora.items():
        if plan.transcriber:
            texts = plan.plan_transcripts(_list_transcribed_ids(project, name), features)
            corpora[name] = replace(plan, texts=texts)
    for name, pfc in config.pfc.items():
        with collect_problems(f"pfc.{name}"):
            if pfc.corpus in corpora:
                project.pfc[name] = plan_pfc(name, pfc, corpora[pfc.corpus], features)
    return project, problems


def _get_training(config: Config, corpus_name: str) -> Training:
    """Return the `training` settings of the first fusion study on the corpus `corpus_name`."""
    studies = (study for study in config.fusion.values() if corpus_name in study.all_corpus_names)
    return next((study.training for study in studies), Training())


def _list_transcribed_ids(project: Project, corpus_name: str) -> list[str]:
    """Return the rows that fusion studies have transcribed, or all if none uses the corpus."""
    plans = [plan for plan in project.fusion.values() if corpus_name in plan.corpora]
    if not plans:
        return project.corpora[corpus_name].corpus.rows["id"].tolist()
    return sorted({name for plan in plans for name in plan.list_automatic_ids(corpus_name)})


@contextmanager
def open_project(file: Path) -> Iterator[Config]:
    """Yield the config in `file`, with its directory as the working directory."""
    config = load_config(read_yaml(file))
    with chdir(file.absolute().parent):
        check_output_directories(config, [Path(file.name)])
        yield config
