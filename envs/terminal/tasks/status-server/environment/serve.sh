#!/bin/bash
set -eu
source /etc/status/server.conf
echo $$ >/run/status/server.pid
exec perl -MIO::Socket::INET -e '
    my ($port, $status) = @ARGV;
    $port < 65536 or die "no such port: $port\n";
    $SIG{PIPE} = "IGNORE";
    my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$port", Listen => 5, ReuseAddr => 1)
        or die "cannot listen: $!\n";
    while (my $client = $server->accept) {
        while (<$client>) { last if /^\r?$/ }
        print STDERR "served a request\n";
        print $client "HTTP/1.0 200 OK\r\n\r\n$status\n";
    }' "$port" "$status"
