"""What protoc needs to generate the Go and Java stubs that docs/grpc.md describes."""

from streampca.v1 import pca_pb2 as pb

OPTIONS = pb.DESCRIPTOR.GetOptions()


def test_go_gets_a_path_and_a_package_name():
    assert OPTIONS.go_package == "streampca/v1;streampcav1"


def test_java_gets_a_file_for_each_message():
    assert (OPTIONS.java_package, OPTIONS.java_multiple_files) == ("streampca.v1", True)
    assert OPTIONS.java_outer_classname not in {"", *pb.DESCRIPTOR.message_types_by_name}
