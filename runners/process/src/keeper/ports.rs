//! Blocks of ports that no two keepers on a machine share, whatever their homes.

use std::io;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};

/// Below the ranges that Linux and macOS give to outgoing connections.
const FIRST: u16 = 20_000;
const BLOCKS: u16 = 1100;
const PORTS: u16 = 10;

pub(super) struct PortBlock {
    pub first: u16,
    /// Bound to the port after the ten. The kernel frees it when the keeper ends, however it ends.
    _claim: UdpSocket,
}

impl PortBlock {
    pub fn claim() -> io::Result<Self> {
        let offset = fastrand::u16(..BLOCKS);
        for first in (0..BLOCKS).map(|block| FIRST + (block + offset) % BLOCKS * (PORTS + 1)) {
            match UdpSocket::bind((Ipv4Addr::UNSPECIFIED, first + PORTS)) {
                Ok(claim) if (first..first + PORTS).all(is_free) => return Ok(Self { first, _claim: claim }),
                Err(error) if error.kind() != io::ErrorKind::AddrInUse => return Err(error),
                _ => {}
            }
        }
        Err(io::Error::other("no ten ports in a row are free for COVEY_PORT"))
    }
}

fn is_free(port: u16) -> bool {
    !matches!(TcpListener::bind((Ipv4Addr::LOCALHOST, port)), Err(error) if error.kind() == io::ErrorKind::AddrInUse)
}
