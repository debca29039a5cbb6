/* Who holds the file lock that a thread waits for. A core does not tell. */
#pragma once

#include "model/locks.h"
#include "target/target.h"

/* Fills the lock's name and holder, as far as they are known. */
void file_lock_describe(const Target *target, int fd, Lock *lock);
