//! The stores' clients against servers on loopback. Each test gives its own variables, so none of the machine's count.

mod aws;
mod azure;
mod customer_key;
mod google;
mod hub;
mod mock;
mod uploads;
mod web;
