from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DataType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DATA_TYPE_UNSPECIFIED: _ClassVar[DataType]
    DATA_TYPE_FLOAT32: _ClassVar[DataType]
    DATA_TYPE_FLOAT64: _ClassVar[DataType]

class Missing(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MISSING_UNSPECIFIED: _ClassVar[Missing]
    MISSING_REFUSE: _ClassVar[Missing]
    MISSING_SKIP: _ClassVar[Missing]
    MISSING_IMPUTE: _ClassVar[Missing]
DATA_TYPE_UNSPECIFIED: DataType
DATA_TYPE_FLOAT32: DataType
DATA_TYPE_FLOAT64: DataType
MISSING_UNSPECIFIED: Missing
MISSING_REFUSE: Missing
MISSING_SKIP: Missing
MISSING_IMPUTE: Missing

class Matrix(_message.Message):
    __slots__ = ("rows", "columns", "data_type", "data", "values")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    DATA_TYPE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    rows: int
    columns: int
    data_type: DataType
    data: bytes
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, rows: _Optional[int] = ..., columns: _Optional[int] = ..., data_type: _Optional[_Union[DataType, str]] = ..., data: _Optional[bytes] = ..., values: _Optional[_Iterable[float]] = ...) -> None: ...

class Options(_message.Message):
    __slots__ = ("n_components", "variance_share", "all_components", "whiten", "standardize", "half_life", "lags", "missing")
    N_COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    VARIANCE_SHARE_FIELD_NUMBER: _ClassVar[int]
    ALL_COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    WHITEN_FIELD_NUMBER: _ClassVar[int]
    STANDARDIZE_FIELD_NUMBER: _ClassVar[int]
    HALF_LIFE_FIELD_NUMBER: _ClassVar[int]
    LAGS_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    n_components: int
    variance_share: float
    all_components: bool
    whiten: bool
    standardize: bool
    half_life: float
    lags: int
    missing: Missing
    def __init__(self, n_components: _Optional[int] = ..., variance_share: _Optional[float] = ..., all_components: bool = ..., whiten: bool = ..., standardize: bool = ..., half_life: _Optional[float] = ..., lags: _Optional[int] = ..., missing: _Optional[_Union[Missing, str]] = ...) -> None: ...

class Gaps(_message.Message):
    __slots__ = ("skipped_rows", "imputed_rows", "imputed_values")
    SKIPPED_ROWS_FIELD_NUMBER: _ClassVar[int]
    IMPUTED_ROWS_FIELD_NUMBER: _ClassVar[int]
    IMPUTED_VALUES_FIELD_NUMBER: _ClassVar[int]
    skipped_rows: int
    imputed_rows: int
    imputed_values: int
    def __init__(self, skipped_rows: _Optional[int] = ..., imputed_rows: _Optional[int] = ..., imputed_values: _Optional[int] = ...) -> None: ...

class Witnesses(_message.Message):
    __slots__ = ("recent", "recent_weights", "sample", "sample_keys")
    RECENT_FIELD_NUMBER: _ClassVar[int]
    RECENT_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_KEYS_FIELD_NUMBER: _ClassVar[int]
    recent: Matrix
    recent_weights: _containers.RepeatedScalarFieldContainer[float]
    sample: Matrix
    sample_keys: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, recent: _Optional[_Union[Matrix, _Mapping]] = ..., recent_weights: _Optional[_Iterable[float]] = ..., sample: _Optional[_Union[Matrix, _Mapping]] = ..., sample_keys: _Optional[_Iterable[float]] = ...) -> None: ...

class Moments(_message.Message):
    __slots__ = ("n_samples", "total_weight", "mean", "mean_remainder", "scatter", "squared_weight", "half_life", "witnesses", "factor")
    N_SAMPLES_FIELD_NUMBER: _ClassVar[int]
    TOTAL_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    MEAN_REMAINDER_FIELD_NUMBER: _ClassVar[int]
    SCATTER_FIELD_NUMBER: _ClassVar[int]
    SQUARED_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    HALF_LIFE_FIELD_NUMBER: _ClassVar[int]
    WITNESSES_FIELD_NUMBER: _ClassVar[int]
    FACTOR_FIELD_NUMBER: _ClassVar[int]
    n_samples: int
    total_weight: float
    mean: _containers.RepeatedScalarFieldContainer[float]
    mean_remainder: _containers.RepeatedScalarFieldContainer[float]
    scatter: bytes
    squared_weight: float
    half_life: float
    witnesses: Witnesses
    factor: bytes
    def __init__(self, n_samples: _Optional[int] = ..., total_weight: _Optional[float] = ..., mean: _Optional[_Iterable[float]] = ..., mean_remainder: _Optional[_Iterable[float]] = ..., scatter: _Optional[bytes] = ..., squared_weight: _Optional[float] = ..., half_life: _Optional[float] = ..., witnesses: _Optional[_Union[Witnesses, _Mapping]] = ..., factor: _Optional[bytes] = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ("rows", "moments", "more_scatter", "weights", "more_factor")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    MOMENTS_FIELD_NUMBER: _ClassVar[int]
    MORE_SCATTER_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    MORE_FACTOR_FIELD_NUMBER: _ClassVar[int]
    rows: Matrix
    moments: Moments
    more_scatter: bytes
    weights: _containers.RepeatedScalarFieldContainer[float]
    more_factor: bytes
    def __init__(self, rows: _Optional[_Union[Matrix, _Mapping]] = ..., moments: _Optional[_Union[Moments, _Mapping]] = ..., more_scatter: _Optional[bytes] = ..., weights: _Optional[_Iterable[float]] = ..., more_factor: _Optional[bytes] = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ("id", "revision", "options", "n_samples", "total_weight", "n_features", "n_components", "rank", "feature_names", "mean", "scale", "explained_variance", "explained_variance_ratio", "singular_values", "noise_variance", "components")
    ID_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    N_SAMPLES_FIELD_NUMBER: _ClassVar[int]
    TOTAL_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    N_FEATURES_FIELD_NUMBER: _ClassVar[int]
    N_COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    EXPLAINED_VARIANCE_FIELD_NUMBER: _ClassVar[int]
    EXPLAINED_VARIANCE_RATIO_FIELD_NUMBER: _ClassVar[int]
    SINGULAR_VALUES_FIELD_NUMBER: _ClassVar[int]
    NOISE_VARIANCE_FIELD_NUMBER: _ClassVar[int]
    COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    id: str
    revision: int
    options: Options
    n_samples: int
    total_weight: float
    n_features: int
    n_components: int
    rank: int
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    mean: _containers.RepeatedScalarFieldContainer[float]
    scale: _containers.RepeatedScalarFieldContainer[float]
    explained_variance: _containers.RepeatedScalarFieldContainer[float]
    explained_variance_ratio: _containers.RepeatedScalarFieldContainer[float]
    singular_values: _containers.RepeatedScalarFieldContainer[float]
    noise_variance: float
    components: Matrix
    def __init__(self, id: _Optional[str] = ..., revision: _Optional[int] = ..., options: _Optional[_Union[Options, _Mapping]] = ..., n_samples: _Optional[int] = ..., total_weight: _Optional[float] = ..., n_features: _Optional[int] = ..., n_components: _Optional[int] = ..., rank: _Optional[int] = ..., feature_names: _Optional[_Iterable[str]] = ..., mean: _Optional[_Iterable[float]] = ..., scale: _Optional[_Iterable[float]] = ..., explained_variance: _Optional[_Iterable[float]] = ..., explained_variance_ratio: _Optional[_Iterable[float]] = ..., singular_values: _Optional[_Iterable[float]] = ..., noise_variance: _Optional[float] = ..., components: _Optional[_Union[Matrix, _Mapping]] = ...) -> None: ...

class ModelInfo(_message.Message):
    __slots__ = ("id", "revision", "options", "n_samples", "n_features", "feature_names", "tags", "create_time", "update_time", "fitted_revisions", "kept_revisions", "first_served_revision")
    class TagsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    N_SAMPLES_FIELD_NUMBER: _ClassVar[int]
    N_FEATURES_FIELD_NUMBER: _ClassVar[int]
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    UPDATE_TIME_FIELD_NUMBER: _ClassVar[int]
    FITTED_REVISIONS_FIELD_NUMBER: _ClassVar[int]
    KEPT_REVISIONS_FIELD_NUMBER: _ClassVar[int]
    FIRST_SERVED_REVISION_FIELD_NUMBER: _ClassVar[int]
    id: str
    revision: int
    options: Options
    n_samples: int
    n_features: int
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    tags: _containers.ScalarMap[str, int]
    create_time: _timestamp_pb2.Timestamp
    update_time: _timestamp_pb2.Timestamp
    fitted_revisions: _containers.RepeatedScalarFieldContainer[int]
    kept_revisions: _containers.RepeatedScalarFieldContainer[int]
    first_served_revision: int
    def __init__(self, id: _Optional[str] = ..., revision: _Optional[int] = ..., options: _Optional[_Union[Options, _Mapping]] = ..., n_samples: _Optional[int] = ..., n_features: _Optional[int] = ..., feature_names: _Optional[_Iterable[str]] = ..., tags: _Optional[_Mapping[str, int]] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., update_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., fitted_revisions: _Optional[_Iterable[int]] = ..., kept_revisions: _Optional[_Iterable[int]] = ..., first_served_revision: _Optional[int] = ...) -> None: ...

class FitRequest(_message.Message):
    __slots__ = ("model_id", "options", "feature_names", "rows", "weights", "moments", "replace", "request_id")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    MOMENTS_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    options: Options
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    rows: Matrix
    weights: _containers.RepeatedScalarFieldContainer[float]
    moments: Moments
    replace: bool
    request_id: str
    def __init__(self, model_id: _Optional[str] = ..., options: _Optional[_Union[Options, _Mapping]] = ..., feature_names: _Optional[_Iterable[str]] = ..., rows: _Optional[_Union[Matrix, _Mapping]] = ..., weights: _Optional[_Iterable[float]] = ..., moments: _Optional[_Union[Moments, _Mapping]] = ..., replace: bool = ..., request_id: _Optional[str] = ...) -> None: ...

class FitResponse(_message.Message):
    __slots__ = ("model", "gaps")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    model: Model
    gaps: Gaps
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ..., gaps: _Optional[_Union[Gaps, _Mapping]] = ...) -> None: ...

class FitStreamRequest(_message.Message):
    __slots__ = ("header", "chunk", "commit")
    class Header(_message.Message):
        __slots__ = ("model_id", "options", "feature_names", "replace", "request_id")
        MODEL_ID_FIELD_NUMBER: _ClassVar[int]
        OPTIONS_FIELD_NUMBER: _ClassVar[int]
        FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
        REPLACE_FIELD_NUMBER: _ClassVar[int]
        REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
        model_id: str
        options: Options
        feature_names: _containers.RepeatedScalarFieldContainer[str]
        replace: bool
        request_id: str
        def __init__(self, model_id: _Optional[str] = ..., options: _Optional[_Union[Options, _Mapping]] = ..., feature_names: _Optional[_Iterable[str]] = ..., replace: bool = ..., request_id: _Optional[str] = ...) -> None: ...
    class Commit(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    HEADER_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    header: FitStreamRequest.Header
    chunk: Chunk
    commit: FitStreamRequest.Commit
    def __init__(self, header: _Optional[_Union[FitStreamRequest.Header, _Mapping]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ..., commit: _Optional[_Union[FitStreamRequest.Commit, _Mapping]] = ...) -> None: ...

class FitStreamResponse(_message.Message):
    __slots__ = ("model", "gaps")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    model: Model
    gaps: Gaps
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ..., gaps: _Optional[_Union[Gaps, _Mapping]] = ...) -> None: ...

class PartialFitRequest(_message.Message):
    __slots__ = ("model_id", "options", "feature_names", "rows", "weights", "moments", "request_id", "producer_id", "sequence", "first_sequence", "series")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    MOMENTS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    PRODUCER_ID_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    FIRST_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SERIES_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    options: Options
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    rows: Matrix
    weights: _containers.RepeatedScalarFieldContainer[float]
    moments: Moments
    request_id: str
    producer_id: str
    sequence: int
    first_sequence: int
    series: str
    def __init__(self, model_id: _Optional[str] = ..., options: _Optional[_Union[Options, _Mapping]] = ..., feature_names: _Optional[_Iterable[str]] = ..., rows: _Optional[_Union[Matrix, _Mapping]] = ..., weights: _Optional[_Iterable[float]] = ..., moments: _Optional[_Union[Moments, _Mapping]] = ..., request_id: _Optional[str] = ..., producer_id: _Optional[str] = ..., sequence: _Optional[int] = ..., first_sequence: _Optional[int] = ..., series: _Optional[str] = ...) -> None: ...

class PartialFitResponse(_message.Message):
    __slots__ = ("revision", "n_samples", "duplicate", "gaps")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    N_SAMPLES_FIELD_NUMBER: _ClassVar[int]
    DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    revision: int
    n_samples: int
    duplicate: bool
    gaps: Gaps
    def __init__(self, revision: _Optional[int] = ..., n_samples: _Optional[int] = ..., duplicate: bool = ..., gaps: _Optional[_Union[Gaps, _Mapping]] = ...) -> None: ...

class PartialFitStreamRequest(_message.Message):
    __slots__ = ("header", "chunk", "sequence", "more", "request_id", "first_sequence")
    class Header(_message.Message):
        __slots__ = ("model_id", "options", "feature_names", "producer_id", "series", "create_columns")
        MODEL_ID_FIELD_NUMBER: _ClassVar[int]
        OPTIONS_FIELD_NUMBER: _ClassVar[int]
        FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
        PRODUCER_ID_FIELD_NUMBER: _ClassVar[int]
        SERIES_FIELD_NUMBER: _ClassVar[int]
        CREATE_COLUMNS_FIELD_NUMBER: _ClassVar[int]
        model_id: str
        options: Options
        feature_names: _containers.RepeatedScalarFieldContainer[str]
        producer_id: str
        series: str
        create_columns: int
        def __init__(self, model_id: _Optional[str] = ..., options: _Optional[_Union[Options, _Mapping]] = ..., feature_names: _Optional[_Iterable[str]] = ..., producer_id: _Optional[str] = ..., series: _Optional[str] = ..., create_columns: _Optional[int] = ...) -> None: ...
    HEADER_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    FIRST_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    header: PartialFitStreamRequest.Header
    chunk: Chunk
    sequence: int
    more: bool
    request_id: str
    first_sequence: int
    def __init__(self, header: _Optional[_Union[PartialFitStreamRequest.Header, _Mapping]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ..., sequence: _Optional[int] = ..., more: bool = ..., request_id: _Optional[str] = ..., first_sequence: _Optional[int] = ...) -> None: ...

class PartialFitStreamResponse(_message.Message):
    __slots__ = ("sequence", "revision", "n_samples", "duplicate", "info", "gaps")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    N_SAMPLES_FIELD_NUMBER: _ClassVar[int]
    DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    INFO_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    revision: int
    n_samples: int
    duplicate: bool
    info: ModelInfo
    gaps: Gaps
    def __init__(self, sequence: _Optional[int] = ..., revision: _Optional[int] = ..., n_samples: _Optional[int] = ..., duplicate: bool = ..., info: _Optional[_Union[ModelInfo, _Mapping]] = ..., gaps: _Optional[_Union[Gaps, _Mapping]] = ...) -> None: ...

class TransformRequest(_message.Message):
    __slots__ = ("model_id", "revision", "tag", "max_staleness_seconds", "feature_names", "rows", "keep_revision", "known_model_digest")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    MAX_STALENESS_SECONDS_FIELD_NUMBER: _ClassVar[int]
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    KEEP_REVISION_FIELD_NUMBER: _ClassVar[int]
    KNOWN_MODEL_DIGEST_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    revision: int
    tag: str
    max_staleness_seconds: float
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    rows: Matrix
    keep_revision: bool
    known_model_digest: int
    def __init__(self, model_id: _Optional[str] = ..., revision: _Optional[int] = ..., tag: _Optional[str] = ..., max_staleness_seconds: _Optional[float] = ..., feature_names: _Optional[_Iterable[str]] = ..., rows: _Optional[_Union[Matrix, _Mapping]] = ..., keep_revision: bool = ..., known_model_digest: _Optional[int] = ...) -> None: ...

class TransformResponse(_message.Message):
    __slots__ = ("revision", "scores", "gaps", "model", "model_digest")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    MODEL_DIGEST_FIELD_NUMBER: _ClassVar[int]
    revision: int
    scores: Matrix
    gaps: Gaps
    model: Model
    model_digest: int
    def __init__(self, revision: _Optional[int] = ..., scores: _Optional[_Union[Matrix, _Mapping]] = ..., gaps: _Optional[_Union[Gaps, _Mapping]] = ..., model: _Optional[_Union[Model, _Mapping]] = ..., model_digest: _Optional[int] = ...) -> None: ...

class TransformStreamRequest(_message.Message):
    __slots__ = ("header", "rows")
    class Header(_message.Message):
        __slots__ = ("model_id", "revision", "tag", "max_staleness_seconds", "feature_names", "follow", "keep_revision", "known_model_digest")
        MODEL_ID_FIELD_NUMBER: _ClassVar[int]
        REVISION_FIELD_NUMBER: _ClassVar[int]
        TAG_FIELD_NUMBER: _ClassVar[int]
        MAX_STALENESS_SECONDS_FIELD_NUMBER: _ClassVar[int]
        FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
        FOLLOW_FIELD_NUMBER: _ClassVar[int]
        KEEP_REVISION_FIELD_NUMBER: _ClassVar[int]
        KNOWN_MODEL_DIGEST_FIELD_NUMBER: _ClassVar[int]
        model_id: str
        revision: int
        tag: str
        max_staleness_seconds: float
        feature_names: _containers.RepeatedScalarFieldContainer[str]
        follow: bool
        keep_revision: bool
        known_model_digest: int
        def __init__(self, model_id: _Optional[str] = ..., revision: _Optional[int] = ..., tag: _Optional[str] = ..., max_staleness_seconds: _Optional[float] = ..., feature_names: _Optional[_Iterable[str]] = ..., follow: bool = ..., keep_revision: bool = ..., known_model_digest: _Optional[int] = ...) -> None: ...
    HEADER_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    header: TransformStreamRequest.Header
    rows: Matrix
    def __init__(self, header: _Optional[_Union[TransformStreamRequest.Header, _Mapping]] = ..., rows: _Optional[_Union[Matrix, _Mapping]] = ...) -> None: ...

class TransformStreamResponse(_message.Message):
    __slots__ = ("revision", "scores", "gaps", "model", "model_digest")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    MODEL_DIGEST_FIELD_NUMBER: _ClassVar[int]
    revision: int
    scores: Matrix
    gaps: Gaps
    model: Model
    model_digest: int
    def __init__(self, revision: _Optional[int] = ..., scores: _Optional[_Union[Matrix, _Mapping]] = ..., gaps: _Optional[_Union[Gaps, _Mapping]] = ..., model: _Optional[_Union[Model, _Mapping]] = ..., model_digest: _Optional[int] = ...) -> None: ...

class InverseTransformRequest(_message.Message):
    __slots__ = ("model_id", "revision", "tag", "scores")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    revision: int
    tag: str
    scores: Matrix
    def __init__(self, model_id: _Optional[str] = ..., revision: _Optional[int] = ..., tag: _Optional[str] = ..., scores: _Optional[_Union[Matrix, _Mapping]] = ...) -> None: ...

class InverseTransformResponse(_message.Message):
    __slots__ = ("revision", "rows", "feature_names")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    revision: int
    rows: Matrix
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, revision: _Optional[int] = ..., rows: _Optional[_Union[Matrix, _Mapping]] = ..., feature_names: _Optional[_Iterable[str]] = ...) -> None: ...

class InverseTransformStreamRequest(_message.Message):
    __slots__ = ("header", "scores")
    class Header(_message.Message):
        __slots__ = ("model_id", "revision", "tag")
        MODEL_ID_FIELD_NUMBER: _ClassVar[int]
        REVISION_FIELD_NUMBER: _ClassVar[int]
        TAG_FIELD_NUMBER: _ClassVar[int]
        model_id: str
        revision: int
        tag: str
        def __init__(self, model_id: _Optional[str] = ..., revision: _Optional[int] = ..., tag: _Optional[str] = ...) -> None: ...
    HEADER_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    header: InverseTransformStreamRequest.Header
    scores: Matrix
    def __init__(self, header: _Optional[_Union[InverseTransformStreamRequest.Header, _Mapping]] = ..., scores: _Optional[_Union[Matrix, _Mapping]] = ...) -> None: ...

class InverseTransformStreamResponse(_message.Message):
    __slots__ = ("revision", "rows", "feature_names")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    revision: int
    rows: Matrix
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, revision: _Optional[int] = ..., rows: _Optional[_Union[Matrix, _Mapping]] = ..., feature_names: _Optional[_Iterable[str]] = ...) -> None: ...

class Learning(_message.Message):
    __slots__ = ("options", "producer_id", "series")
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    PRODUCER_ID_FIELD_NUMBER: _ClassVar[int]
    SERIES_FIELD_NUMBER: _ClassVar[int]
    options: Options
    producer_id: str
    series: str
    def __init__(self, options: _Optional[_Union[Options, _Mapping]] = ..., producer_id: _Optional[str] = ..., series: _Optional[str] = ...) -> None: ...

class ScoreRequest(_message.Message):
    __slots__ = ("model_id", "revision", "tag", "max_staleness_seconds", "feature_names", "rows", "false_alarm_rate", "top_sensors", "history", "learning", "request_id", "sequence", "first_sequence")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    MAX_STALENESS_SECONDS_FIELD_NUMBER: _ClassVar[int]
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    FALSE_ALARM_RATE_FIELD_NUMBER: _ClassVar[int]
    TOP_SENSORS_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    LEARNING_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    FIRST_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    revision: int
    tag: str
    max_staleness_seconds: float
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    rows: Matrix
    false_alarm_rate: float
    top_sensors: int
    history: Matrix
    learning: Learning
    request_id: str
    sequence: int
    first_sequence: int
    def __init__(self, model_id: _Optional[str] = ..., revision: _Optional[int] = ..., tag: _Optional[str] = ..., max_staleness_seconds: _Optional[float] = ..., feature_names: _Optional[_Iterable[str]] = ..., rows: _Optional[_Union[Matrix, _Mapping]] = ..., false_alarm_rate: _Optional[float] = ..., top_sensors: _Optional[int] = ..., history: _Optional[_Union[Matrix, _Mapping]] = ..., learning: _Optional[_Union[Learning, _Mapping]] = ..., request_id: _Optional[str] = ..., sequence: _Optional[int] = ..., first_sequence: _Optional[int] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ("revision", "statistics", "limits", "alarms", "sensors", "contributions", "gaps", "history", "learned", "not_scored")
    class Learned(_message.Message):
        __slots__ = ("revision", "n_samples", "duplicate", "withheld", "rows_until_refresh")
        REVISION_FIELD_NUMBER: _ClassVar[int]
        N_SAMPLES_FIELD_NUMBER: _ClassVar[int]
        DUPLICATE_FIELD_NUMBER: _ClassVar[int]
        WITHHELD_FIELD_NUMBER: _ClassVar[int]
        ROWS_UNTIL_REFRESH_FIELD_NUMBER: _ClassVar[int]
        revision: int
        n_samples: int
        duplicate: bool
        withheld: _containers.RepeatedScalarFieldContainer[int]
        rows_until_refresh: int
        def __init__(self, revision: _Optional[int] = ..., n_samples: _Optional[int] = ..., duplicate: bool = ..., withheld: _Optional[_Iterable[int]] = ..., rows_until_refresh: _Optional[int] = ...) -> None: ...
    REVISION_FIELD_NUMBER: _ClassVar[int]
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    ALARMS_FIELD_NUMBER: _ClassVar[int]
    SENSORS_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTIONS_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    LEARNED_FIELD_NUMBER: _ClassVar[int]
    NOT_SCORED_FIELD_NUMBER: _ClassVar[int]
    revision: int
    statistics: Matrix
    limits: _containers.RepeatedScalarFieldContainer[float]
    alarms: _containers.RepeatedScalarFieldContainer[int]
    sensors: _containers.RepeatedScalarFieldContainer[str]
    contributions: _containers.RepeatedScalarFieldContainer[float]
    gaps: Gaps
    history: Matrix
    learned: Report.Learned
    not_scored: str
    def __init__(self, revision: _Optional[int] = ..., statistics: _Optional[_Union[Matrix, _Mapping]] = ..., limits: _Optional[_Iterable[float]] = ..., alarms: _Optional[_Iterable[int]] = ..., sensors: _Optional[_Iterable[str]] = ..., contributions: _Optional[_Iterable[float]] = ..., gaps: _Optional[_Union[Gaps, _Mapping]] = ..., history: _Optional[_Union[Matrix, _Mapping]] = ..., learned: _Optional[_Union[Report.Learned, _Mapping]] = ..., not_scored: _Optional[str] = ...) -> None: ...

class ScoreResponse(_message.Message):
    __slots__ = ("report",)
    REPORT_FIELD_NUMBER: _ClassVar[int]
    report: Report
    def __init__(self, report: _Optional[_Union[Report, _Mapping]] = ...) -> None: ...

class ScoreStreamRequest(_message.Message):
    __slots__ = ("header", "rows", "request_id", "sequence", "first_sequence")
    class Header(_message.Message):
        __slots__ = ("model_id", "revision", "tag", "max_staleness_seconds", "feature_names", "follow", "false_alarm_rate", "top_sensors", "history", "learning")
        MODEL_ID_FIELD_NUMBER: _ClassVar[int]
        REVISION_FIELD_NUMBER: _ClassVar[int]
        TAG_FIELD_NUMBER: _ClassVar[int]
        MAX_STALENESS_SECONDS_FIELD_NUMBER: _ClassVar[int]
        FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
        FOLLOW_FIELD_NUMBER: _ClassVar[int]
        FALSE_ALARM_RATE_FIELD_NUMBER: _ClassVar[int]
        TOP_SENSORS_FIELD_NUMBER: _ClassVar[int]
        HISTORY_FIELD_NUMBER: _ClassVar[int]
        LEARNING_FIELD_NUMBER: _ClassVar[int]
        model_id: str
        revision: int
        tag: str
        max_staleness_seconds: float
        feature_names: _containers.RepeatedScalarFieldContainer[str]
        follow: bool
        false_alarm_rate: float
        top_sensors: int
        history: Matrix
        learning: Learning
        def __init__(self, model_id: _Optional[str] = ..., revision: _Optional[int] = ..., tag: _Optional[str] = ..., max_staleness_seconds: _Optional[float] = ..., feature_names: _Optional[_Iterable[str]] = ..., follow: bool = ..., false_alarm_rate: _Optional[float] = ..., top_sensors: _Optional[int] = ..., history: _Optional[_Union[Matrix, _Mapping]] = ..., learning: _Optional[_Union[Learning, _Mapping]] = ...) -> None: ...
    HEADER_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    FIRST_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    header: ScoreStreamRequest.Header
    rows: Matrix
    request_id: str
    sequence: int
    first_sequence: int
    def __init__(self, header: _Optional[_Union[ScoreStreamRequest.Header, _Mapping]] = ..., rows: _Optional[_Union[Matrix, _Mapping]] = ..., request_id: _Optional[str] = ..., sequence: _Optional[int] = ..., first_sequence: _Optional[int] = ...) -> None: ...

class ScoreStreamResponse(_message.Message):
    __slots__ = ("report",)
    REPORT_FIELD_NUMBER: _ClassVar[int]
    report: Report
    def __init__(self, report: _Optional[_Union[Report, _Mapping]] = ...) -> None: ...

class GetDriftRequest(_message.Message):
    __slots__ = ("model_id", "revision", "tag")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    revision: int
    tag: str
    def __init__(self, model_id: _Optional[str] = ..., revision: _Optional[int] = ..., tag: _Optional[str] = ...) -> None: ...

class GetDriftResponse(_message.Message):
    __slots__ = ("revision", "base_revision", "angles", "mean_distance", "mean_shift", "variance_ratios", "feature_names")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    BASE_REVISION_FIELD_NUMBER: _ClassVar[int]
    ANGLES_FIELD_NUMBER: _ClassVar[int]
    MEAN_DISTANCE_FIELD_NUMBER: _ClassVar[int]
    MEAN_SHIFT_FIELD_NUMBER: _ClassVar[int]
    VARIANCE_RATIOS_FIELD_NUMBER: _ClassVar[int]
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    revision: int
    base_revision: int
    angles: _containers.RepeatedScalarFieldContainer[float]
    mean_distance: float
    mean_shift: _containers.RepeatedScalarFieldContainer[float]
    variance_ratios: _containers.RepeatedScalarFieldContainer[float]
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, revision: _Optional[int] = ..., base_revision: _Optional[int] = ..., angles: _Optional[_Iterable[float]] = ..., mean_distance: _Optional[float] = ..., mean_shift: _Optional[_Iterable[float]] = ..., variance_ratios: _Optional[_Iterable[float]] = ..., feature_names: _Optional[_Iterable[str]] = ...) -> None: ...

class GetModelRequest(_message.Message):
    __slots__ = ("model_id", "revision", "tag", "max_staleness_seconds", "as_bytes")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    MAX_STALENESS_SECONDS_FIELD_NUMBER: _ClassVar[int]
    AS_BYTES_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    revision: int
    tag: str
    max_staleness_seconds: float
    as_bytes: bool
    def __init__(self, model_id: _Optional[str] = ..., revision: _Optional[int] = ..., tag: _Optional[str] = ..., max_staleness_seconds: _Optional[float] = ..., as_bytes: bool = ...) -> None: ...

class GetModelResponse(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: Model
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ...) -> None: ...

class GetComponentsRequest(_message.Message):
    __slots__ = ("model_id", "revision", "tag", "as_bytes")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    AS_BYTES_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    revision: int
    tag: str
    as_bytes: bool
    def __init__(self, model_id: _Optional[str] = ..., revision: _Optional[int] = ..., tag: _Optional[str] = ..., as_bytes: bool = ...) -> None: ...

class GetComponentsResponse(_message.Message):
    __slots__ = ("revision", "rows")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    revision: int
    rows: Matrix
    def __init__(self, revision: _Optional[int] = ..., rows: _Optional[_Union[Matrix, _Mapping]] = ...) -> None: ...

class GetCovarianceRequest(_message.Message):
    __slots__ = ("model_id", "revision", "tag", "as_bytes")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    AS_BYTES_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    revision: int
    tag: str
    as_bytes: bool
    def __init__(self, model_id: _Optional[str] = ..., revision: _Optional[int] = ..., tag: _Optional[str] = ..., as_bytes: bool = ...) -> None: ...

class GetCovarianceResponse(_message.Message):
    __slots__ = ("revision", "rows")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    revision: int
    rows: Matrix
    def __init__(self, revision: _Optional[int] = ..., rows: _Optional[_Union[Matrix, _Mapping]] = ...) -> None: ...

class GetModelInfoRequest(_message.Message):
    __slots__ = ("model_id",)
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    def __init__(self, model_id: _Optional[str] = ...) -> None: ...

class GetModelInfoResponse(_message.Message):
    __slots__ = ("info",)
    INFO_FIELD_NUMBER: _ClassVar[int]
    info: ModelInfo
    def __init__(self, info: _Optional[_Union[ModelInfo, _Mapping]] = ...) -> None: ...

class ListModelsRequest(_message.Message):
    __slots__ = ("page_size", "page_token", "id_prefix")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    ID_PREFIX_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    id_prefix: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., id_prefix: _Optional[str] = ...) -> None: ...

class ListModelsResponse(_message.Message):
    __slots__ = ("models", "next_page_token")
    MODELS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[ModelInfo]
    next_page_token: str
    def __init__(self, models: _Optional[_Iterable[_Union[ModelInfo, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DeleteModelRequest(_message.Message):
    __slots__ = ("model_id", "request_id")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    request_id: str
    def __init__(self, model_id: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class DeleteModelResponse(_message.Message):
    __slots__ = ("revision",)
    REVISION_FIELD_NUMBER: _ClassVar[int]
    revision: int
    def __init__(self, revision: _Optional[int] = ...) -> None: ...

class DeleteRevisionRequest(_message.Message):
    __slots__ = ("model_id", "revision", "request_id")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    revision: int
    request_id: str
    def __init__(self, model_id: _Optional[str] = ..., revision: _Optional[int] = ..., request_id: _Optional[str] = ...) -> None: ...

class DeleteRevisionResponse(_message.Message):
    __slots__ = ("revision",)
    REVISION_FIELD_NUMBER: _ClassVar[int]
    revision: int
    def __init__(self, revision: _Optional[int] = ...) -> None: ...

class TagRevisionRequest(_message.Message):
    __slots__ = ("model_id", "tag", "revision", "request_id")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    tag: str
    revision: int
    request_id: str
    def __init__(self, model_id: _Optional[str] = ..., tag: _Optional[str] = ..., revision: _Optional[int] = ..., request_id: _Optional[str] = ...) -> None: ...

class TagRevisionResponse(_message.Message):
    __slots__ = ("revision",)
    REVISION_FIELD_NUMBER: _ClassVar[int]
    revision: int
    def __init__(self, revision: _Optional[int] = ...) -> None: ...

class DeleteTagRequest(_message.Message):
    __slots__ = ("model_id", "tag", "request_id")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    tag: str
    request_id: str
    def __init__(self, model_id: _Optional[str] = ..., tag: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class DeleteTagResponse(_message.Message):
    __slots__ = ("revision",)
    REVISION_FIELD_NUMBER: _ClassVar[int]
    revision: int
    def __init__(self, revision: _Optional[int] = ...) -> None: ...

class MergeModelsRequest(_message.Message):
    __slots__ = ("model_id", "source_ids", "options", "replace", "request_id", "as_bytes")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    SOURCE_IDS_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    AS_BYTES_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    source_ids: _containers.RepeatedScalarFieldContainer[str]
    options: Options
    replace: bool
    request_id: str
    as_bytes: bool
    def __init__(self, model_id: _Optional[str] = ..., source_ids: _Optional[_Iterable[str]] = ..., options: _Optional[_Union[Options, _Mapping]] = ..., replace: bool = ..., request_id: _Optional[str] = ..., as_bytes: bool = ...) -> None: ...

class MergeModelsResponse(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: Model
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ...) -> None: ...

class ExportModelRequest(_message.Message):
    __slots__ = ("model_id", "revision", "tag", "include_rows")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_ROWS_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    revision: int
    tag: str
    include_rows: bool
    def __init__(self, model_id: _Optional[str] = ..., revision: _Optional[int] = ..., tag: _Optional[str] = ..., include_rows: bool = ...) -> None: ...

class ExportModelResponse(_message.Message):
    __slots__ = ("revision", "data")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    revision: int
    data: bytes
    def __init__(self, revision: _Optional[int] = ..., data: _Optional[bytes] = ...) -> None: ...

class ImportModelRequest(_message.Message):
    __slots__ = ("header", "data")
    class Header(_message.Message):
        __slots__ = ("model_id", "replace", "request_id")
        MODEL_ID_FIELD_NUMBER: _ClassVar[int]
        REPLACE_FIELD_NUMBER: _ClassVar[int]
        REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
        model_id: str
        replace: bool
        request_id: str
        def __init__(self, model_id: _Optional[str] = ..., replace: bool = ..., request_id: _Optional[str] = ...) -> None: ...
    HEADER_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    header: ImportModelRequest.Header
    data: bytes
    def __init__(self, header: _Optional[_Union[ImportModelRequest.Header, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...

class ImportModelResponse(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: Model
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ...) -> None: ...

class DecomposeRequest(_message.Message):
    __slots__ = ("header", "chunk")
    class Header(_message.Message):
        __slots__ = ("options", "feature_names")
        OPTIONS_FIELD_NUMBER: _ClassVar[int]
        FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
        options: Options
        feature_names: _containers.RepeatedScalarFieldContainer[str]
        def __init__(self, options: _Optional[_Union[Options, _Mapping]] = ..., feature_names: _Optional[_Iterable[str]] = ...) -> None: ...
    HEADER_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    header: DecomposeRequest.Header
    chunk: Chunk
    def __init__(self, header: _Optional[_Union[DecomposeRequest.Header, _Mapping]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ...) -> None: ...

class DecomposeResponse(_message.Message):
    __slots__ = ("model", "gaps", "components")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    model: Model
    gaps: Gaps
    components: Matrix
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ..., gaps: _Optional[_Union[Gaps, _Mapping]] = ..., components: _Optional[_Union[Matrix, _Mapping]] = ...) -> None: ...

class CallStreamRequest(_message.Message):
    __slots__ = ("transform", "inverse_transform", "partial_fit", "score", "get_model")
    TRANSFORM_FIELD_NUMBER: _ClassVar[int]
    INVERSE_TRANSFORM_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_FIT_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    GET_MODEL_FIELD_NUMBER: _ClassVar[int]
    transform: TransformRequest
    inverse_transform: InverseTransformRequest
    partial_fit: PartialFitRequest
    score: ScoreRequest
    get_model: GetModelRequest
    def __init__(self, transform: _Optional[_Union[TransformRequest, _Mapping]] = ..., inverse_transform: _Optional[_Union[InverseTransformRequest, _Mapping]] = ..., partial_fit: _Optional[_Union[PartialFitRequest, _Mapping]] = ..., score: _Optional[_Union[ScoreRequest, _Mapping]] = ..., get_model: _Optional[_Union[GetModelRequest, _Mapping]] = ...) -> None: ...

class CallStreamResponse(_message.Message):
    __slots__ = ("transform", "inverse_transform", "partial_fit", "score", "get_model")
    TRANSFORM_FIELD_NUMBER: _ClassVar[int]
    INVERSE_TRANSFORM_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_FIT_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    GET_MODEL_FIELD_NUMBER: _ClassVar[int]
    transform: TransformResponse
    inverse_transform: InverseTransformResponse
    partial_fit: PartialFitResponse
    score: ScoreResponse
    get_model: GetModelResponse
    def __init__(self, transform: _Optional[_Union[TransformResponse, _Mapping]] = ..., inverse_transform: _Optional[_Union[InverseTransformResponse, _Mapping]] = ..., partial_fit: _Optional[_Union[PartialFitResponse, _Mapping]] = ..., score: _Optional[_Union[ScoreResponse, _Mapping]] = ..., get_model: _Optional[_Union[GetModelResponse, _Mapping]] = ...) -> None: ...

class CheckAccessRequest(_message.Message):
    __slots__ = ("write",)
    WRITE_FIELD_NUMBER: _ClassVar[int]
    write: bool
    def __init__(self, write: bool = ...) -> None: ...

class CheckAccessResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
