//! OpenAPI schemas of the batch types that travel as arrays or bare scalars, which utoipa cannot derive.

use utoipa::{
    __dev::ComposeSchema,
    ToSchema,
    openapi::{
        ArrayBuilder, ObjectBuilder, RefOr, Schema, Type,
        schema::{AnyOfBuilder, SchemaType},
    },
};

use super::batch::{Blob, Outcome, TranscriptEntry, TranscriptRef, Version, Write};

macro_rules! fixed_arrays {
    ($($name:ty: $length:literal, $description:literal;)*) => {$(
        impl ComposeSchema for $name {
            fn compose(_generics: Vec<RefOr<Schema>>) -> RefOr<Schema> {
                ArrayBuilder::new()
                    .items(ObjectBuilder::new().schema_type(SchemaType::AnyValue))
                    .min_items(Some($length))
                    .max_items(Some($length))
                    .description(Some($description))
                    .into()
            }
        }

        impl ToSchema for $name {}
    )*};
}

fixed_arrays! {
    Blob: 2, "`[type tag, bytes]`. The tag `plain` marks JSON in which nothing may be revived.";
    TranscriptEntry: 3, "`[seq, message id, Blob]`";
    TranscriptRef: 2, "`[transcript id, head]`";
    Write: 5, "`[task id, channel, Blob, task path, index]`";
    Outcome: 3, "`[position in the request, Answer or nil, Failure or nil]`";
}

impl ComposeSchema for Version {
    fn compose(_generics: Vec<RefOr<Schema>>) -> RefOr<Schema> {
        let of = |kind| ObjectBuilder::new().schema_type(kind);
        AnyOfBuilder::new().item(of(Type::String)).item(of(Type::Number)).into()
    }
}

impl ToSchema for Version {}
