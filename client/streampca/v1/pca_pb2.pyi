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
DATA_TYPE_UNSPECIFIED: DataType
DATA_TYPE_FLOAT32: DataType
DATA_TYPE_FLOAT64: DataType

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
    __slots__ = ("n_components", "variance_share", "all_components", "whiten", "standardize")
    N_COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    VARIANCE_SHARE_FIELD_NUMBER: _ClassVar[int]
    ALL_COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    WHITEN_FIELD_NUMBER: _ClassVar[int]
    STANDARDIZE_FIELD_NUMBER: _ClassVar[int]
    n_components: int
    variance_share: float
    all_components: bool
    whiten: bool
    standardize: bool
    def __init__(self, n_components: _Optional[int] = ..., variance_share: _Optional[float] = ..., all_components: bool = ..., whiten: bool = ..., standardize: bool = ...) -> None: ...

class Moments(_message.Message):
    __slots__ = ("n_samples", "total_weight", "mean", "mean_remainder", "scatter")
    N_SAMPLES_FIELD_NUMBER: _ClassVar[int]
    TOTAL_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    MEAN_REMAINDER_FIELD_NUMBER: _ClassVar[int]
    SCATTER_FIELD_NUMBER: _ClassVar[int]
    n_samples: int
    total_weight: float
    mean: _containers.RepeatedScalarFieldContainer[float]
    mean_remainder: _containers.RepeatedScalarFieldContainer[float]
    scatter: bytes
    def __init__(self, n_samples: _Optional[int] = ..., total_weight: _Optional[float] = ..., mean: _Optional[_Iterable[float]] = ..., mean_remainder: _Optional[_Iterable[float]] = ..., scatter: _Optional[bytes] = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ("rows", "moments", "more_scatter", "weights")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    MOMENTS_FIELD_NUMBER: _ClassVar[int]
    MORE_SCATTER_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    rows: Matrix
    moments: Moments
    more_scatter: bytes
    weights: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, rows: _Optional[_Union[Matrix, _Mapping]] = ..., moments: _Optional[_Union[Moments, _Mapping]] = ..., more_scatter: _Optional[bytes] = ..., weights: _Optional[_Iterable[float]] = ...) -> None: ...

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
    __slots__ = ("id", "revision", "options", "n_samples", "n_features", "feature_names", "tags", "create_time", "update_time", "fitted_revisions")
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
    def __init__(self, id: _Optional[str] = ..., revision: _Optional[int] = ..., options: _Optional[_Union[Options, _Mapping]] = ..., n_samples: _Optional[int] = ..., n_features: _Optional[int] = ..., feature_names: _Optional[_Iterable[str]] = ..., tags: _Optional[_Mapping[str, int]] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., update_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., fitted_revisions: _Optional[_Iterable[int]] = ...) -> None: ...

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
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: Model
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ...) -> None: ...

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
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: Model
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ...) -> None: ...

class PartialFitRequest(_message.Message):
    __slots__ = ("model_id", "options", "feature_names", "rows", "weights", "moments", "request_id", "producer_id", "sequence")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    MOMENTS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    PRODUCER_ID_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    options: Options
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    rows: Matrix
    weights: _containers.RepeatedScalarFieldContainer[float]
    moments: Moments
    request_id: str
    producer_id: str
    sequence: int
    def __init__(self, model_id: _Optional[str] = ..., options: _Optional[_Union[Options, _Mapping]] = ..., feature_names: _Optional[_Iterable[str]] = ..., rows: _Optional[_Union[Matrix, _Mapping]] = ..., weights: _Optional[_Iterable[float]] = ..., moments: _Optional[_Union[Moments, _Mapping]] = ..., request_id: _Optional[str] = ..., producer_id: _Optional[str] = ..., sequence: _Optional[int] = ...) -> None: ...

class PartialFitResponse(_message.Message):
    __slots__ = ("revision", "n_samples", "duplicate")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    N_SAMPLES_FIELD_NUMBER: _ClassVar[int]
    DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    revision: int
    n_samples: int
    duplicate: bool
    def __init__(self, revision: _Optional[int] = ..., n_samples: _Optional[int] = ..., duplicate: bool = ...) -> None: ...

class PartialFitStreamRequest(_message.Message):
    __slots__ = ("header", "chunk", "sequence", "more", "request_id")
    class Header(_message.Message):
        __slots__ = ("model_id", "options", "feature_names", "producer_id")
        MODEL_ID_FIELD_NUMBER: _ClassVar[int]
        OPTIONS_FIELD_NUMBER: _ClassVar[int]
        FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
        PRODUCER_ID_FIELD_NUMBER: _ClassVar[int]
        model_id: str
        options: Options
        feature_names: _containers.RepeatedScalarFieldContainer[str]
        producer_id: str
        def __init__(self, model_id: _Optional[str] = ..., options: _Optional[_Union[Options, _Mapping]] = ..., feature_names: _Optional[_Iterable[str]] = ..., producer_id: _Optional[str] = ...) -> None: ...
    HEADER_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    header: PartialFitStreamRequest.Header
    chunk: Chunk
    sequence: int
    more: bool
    request_id: str
    def __init__(self, header: _Optional[_Union[PartialFitStreamRequest.Header, _Mapping]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ..., sequence: _Optional[int] = ..., more: bool = ..., request_id: _Optional[str] = ...) -> None: ...

class PartialFitStreamResponse(_message.Message):
    __slots__ = ("sequence", "revision", "n_samples", "duplicate", "info")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    N_SAMPLES_FIELD_NUMBER: _ClassVar[int]
    DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    INFO_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    revision: int
    n_samples: int
    duplicate: bool
    info: ModelInfo
    def __init__(self, sequence: _Optional[int] = ..., revision: _Optional[int] = ..., n_samples: _Optional[int] = ..., duplicate: bool = ..., info: _Optional[_Union[ModelInfo, _Mapping]] = ...) -> None: ...

class TransformRequest(_message.Message):
    __slots__ = ("model_id", "revision", "tag", "max_staleness_seconds", "feature_names", "rows")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    MAX_STALENESS_SECONDS_FIELD_NUMBER: _ClassVar[int]
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    revision: int
    tag: str
    max_staleness_seconds: float
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    rows: Matrix
    def __init__(self, model_id: _Optional[str] = ..., revision: _Optional[int] = ..., tag: _Optional[str] = ..., max_staleness_seconds: _Optional[float] = ..., feature_names: _Optional[_Iterable[str]] = ..., rows: _Optional[_Union[Matrix, _Mapping]] = ...) -> None: ...

class TransformResponse(_message.Message):
    __slots__ = ("revision", "scores")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    revision: int
    scores: Matrix
    def __init__(self, revision: _Optional[int] = ..., scores: _Optional[_Union[Matrix, _Mapping]] = ...) -> None: ...

class TransformStreamRequest(_message.Message):
    __slots__ = ("header", "rows")
    class Header(_message.Message):
        __slots__ = ("model_id", "revision", "tag", "max_staleness_seconds", "feature_names", "follow")
        MODEL_ID_FIELD_NUMBER: _ClassVar[int]
        REVISION_FIELD_NUMBER: _ClassVar[int]
        TAG_FIELD_NUMBER: _ClassVar[int]
        MAX_STALENESS_SECONDS_FIELD_NUMBER: _ClassVar[int]
        FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
        FOLLOW_FIELD_NUMBER: _ClassVar[int]
        model_id: str
        revision: int
        tag: str
        max_staleness_seconds: float
        feature_names: _containers.RepeatedScalarFieldContainer[str]
        follow: bool
        def __init__(self, model_id: _Optional[str] = ..., revision: _Optional[int] = ..., tag: _Optional[str] = ..., max_staleness_seconds: _Optional[float] = ..., feature_names: _Optional[_Iterable[str]] = ..., follow: bool = ...) -> None: ...
    HEADER_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    header: TransformStreamRequest.Header
    rows: Matrix
    def __init__(self, header: _Optional[_Union[TransformStreamRequest.Header, _Mapping]] = ..., rows: _Optional[_Union[Matrix, _Mapping]] = ...) -> None: ...

class TransformStreamResponse(_message.Message):
    __slots__ = ("revision", "scores")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    revision: int
    scores: Matrix
    def __init__(self, revision: _Optional[int] = ..., scores: _Optional[_Union[Matrix, _Mapping]] = ...) -> None: ...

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
