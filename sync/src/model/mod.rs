pub mod guard;
pub mod msgpack;
