//! The `daybeat.v1` API, and the records that the services store.

#[macro_use]
pub mod calls;
mod channel;
#[macro_use]
mod json_enum;
mod json_value;
pub mod marks;
mod outlook;
mod time;

pub use json_enum::same_word;
pub use json_value::{Json, strict_object_schema};
pub use time::{Duration, Timestamp, When, stamp};

/// The API's encoded `FileDescriptorSet`, for gRPC reflection.
pub const DESCRIPTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptor.bin"));

#[allow(clippy::all, reason = "generated")]
pub mod v1 {
    include!(concat!(env!("OUT_DIR"), "/daybeat.v1.rs"));
    include!(concat!(env!("OUT_DIR"), "/daybeat.v1.serde.rs"));
    include!(concat!(env!("OUT_DIR"), "/enums.rs"));
    include!(concat!(env!("OUT_DIR"), "/calls.rs"));
}

pub mod records {
    #[allow(clippy::all, reason = "generated")]
    pub mod v1 {
        include!(concat!(env!("OUT_DIR"), "/daybeat.records.v1.rs"));
    }

    /// Bounds a stored list that grows at its end.
    pub fn keep_last<T>(list: &mut Vec<T>, count: usize) {
        list.drain(..list.len().saturating_sub(count));
    }
}
