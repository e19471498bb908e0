//! The audio crate's tests, in one program so that they link once.

mod adts;
mod aiff;
mod bit_writer;
mod checks;
mod damage;
mod encode;
mod fixtures;
mod flac;
mod flac_edited;
mod flac_encoder;
mod m4a;
mod matroska;
mod mp3;
mod ogg;
mod recording;
mod shorten;
mod shorten_encoder;
mod sphere;
mod wav;
