// The same echo, rewritten in Go with a goroutine per connection. Usage: echo_go BUFFER_BYTES PORT
package main

import (
	"log"
	"net"
	"os"
	"strconv"
)

func serve(client net.Conn, buffer []byte) {
	defer client.Close()
	for {
		n, err := client.Read(buffer)
		if err != nil {
			return
		}
		if _, err := client.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func main() {
	size, err := strconv.Atoi(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:"+os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	for {
		if client, err := listener.Accept(); err == nil {
			go serve(client, make([]byte, size))
		}
	}
}
