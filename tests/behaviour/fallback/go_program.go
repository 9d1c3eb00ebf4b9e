// With cgo, Go makes its threads with pthread_create, and its system calls with its own instructions.
package main

import "C"

import (
	"fmt"
	"time"
)

func main() {
	done := make(chan string)
	go func() {
		time.Sleep(10 * time.Millisecond)
		done <- "woke"
	}()
	fmt.Println(<-done)
}
