"""A product in Protobuf: its schema as descriptors and as text, a message, and the record that it decodes to."""

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

FILES = [
    """name: "brand.proto" package: "common" syntax: "proto3"
    message_type { name: "Brand" field { name: "name" number: 1 type: TYPE_STRING } }""",
    """name: "shop.proto" package: "shop" syntax: "proto3"
    dependency: ["brand.proto", "google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto",
                 "google/type/date.proto", "confluent/type/decimal.proto"]
    enum_type { name: "Colour" value { name: "NONE" number: 0 } value { name: "RED" number: 1 } }
    message_type {
      name: "Product"
      field { name: "long_title" number: 1 type: TYPE_STRING }
      field { name: "stock" number: 2 type: TYPE_INT64 }
      field { name: "weight" number: 3 type: TYPE_FLOAT }
      field { name: "colour" number: 4 type: TYPE_ENUM type_name: ".shop.Colour" }
      field { name: "brand" number: 5 type: TYPE_MESSAGE type_name: ".common.Brand" }
      field { name: "seen" number: 6 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
      field { name: "launched" number: 7 type: TYPE_MESSAGE type_name: ".google.type.Date" }
      field { name: "price" number: 8 type: TYPE_MESSAGE type_name: ".confluent.type.Decimal" }
      field { name: "sold" number: 9 type: TYPE_MESSAGE type_name: ".google.protobuf.Int64Value" }
      field { name: "tags" number: 10 type: TYPE_STRING label: LABEL_REPEATED }
      field { name: "sizes" number: 11 type: TYPE_MESSAGE type_name: ".shop.Product.SizesEntry" label: LABEL_REPEATED }
      nested_type { name: "SizesEntry" options { map_entry: true }
        field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type: TYPE_INT32 } }
    }
    message_type { name: "Shelf" nested_type { name: "Unused" } nested_type { name: "Label"
      field { name: "text" number: 1 type: TYPE_STRING } }
      field { name: "products" number: 1 type: TYPE_MESSAGE type_name: ".shop.Product" label: LABEL_REPEATED } }""",
]
BRAND_TEXT = 'syntax = "proto3"; package common; message Brand { string name = 1; }'
SHOP_TEXT = """syntax = "proto3";
package shop;
import "brand.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "google/type/date.proto";
import "confluent/type/decimal.proto";

enum Colour { NONE = 0; RED = 1; }
message Product {
  string long_title = 1;
  int64 stock = 2;
  float weight = 3;
  Colour colour = 4;
  common.Brand brand = 5;
  google.protobuf.Timestamp seen = 6;
  google.type.Date launched = 7;
  confluent.type.Decimal price = 8;
  google.protobuf.Int64Value sold = 9;
  repeated string tags = 10;
  map<string, int32> sizes = 11;
}
"""
PRODUCT = """long_title: "Lamp" weight: 19.9 colour: RED brand { name: "Lux" } seen { seconds: 1791028800 }
    launched { year: 2026 month: 10 day: 3 } price { value: "\\007\\306" scale: 2 } sold { value: 5 } tags: "a"
    sizes { key: "S" value: 1 }"""
RECORD = {
    "long_title": "Lamp",
    "stock": 0,
    "weight": 19.9,
    "colour": "RED",
    "brand": {"name": "Lux"},
    "seen": "2026-10-03T12:00:00Z",
    "launched": "2026-10-03",
    "price": 19.9,
    "sold": 5,
    "tags": ["a"],
    "sizes": {"S": 1},
}


def message_class(name):
    pool, default = descriptor_pool.DescriptorPool(), descriptor_pool.Default()
    files = [text_format.Parse(text, descriptor_pb2.FileDescriptorProto()) for text in FILES]
    for built_in in files[1].dependency[1:]:
        pool.AddSerializedFile(default.FindFileByName(built_in).serialized_pb)
    for file in files:
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def sample_product():
    return text_format.Parse(PRODUCT, message_class("shop.Product")())
