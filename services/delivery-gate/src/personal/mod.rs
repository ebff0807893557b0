//! The gate's share of a person's export and erasure.
//!
//! Both walk whole tables, since the chains through a person's history have gaps where it has aged out.
//! One call does a bounded step of one part.

mod erase;
mod export;

const PAGE: usize = 1000;
