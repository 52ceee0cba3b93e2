// One rank. It starts its program's operations as they become ready, and owns the cores that they
// compete for.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "host/nic.hpp"

namespace hear::sim {

class Host;
class Phase;

// A communicating operation that has started. It ends with a call to Rank::finish.
class Activity {
 public:
  virtual ~Activity() = default;
  virtual double progress() const = 0;
};

class Rank {
 public:
  Rank(Host& own_host, std::uint32_t number);

  std::uint32_t number() const { return number_; }
  bool finished() const { return board_.finished(); }
  double progress() const;
  std::string what_it_waits_for() const;

  // Starts whatever may start.
  void proceed();
  // Destroys the operation's activity. `moment` is now.
  void finish(const Scoreboard::Entry& entry, Moment moment);

  // Passes the packets with this key to the phase, beginning with those that came before it began.
  void listen(const MatchKey& key, Phase& phase);
  void stop_listening(const MatchKey& key) { listeners_.erase(key); }
  void receive_message(Packets packets);
  void receive_result(const PacketGroup& result);

  // `rate` counts the bytes of `load`. At an ideal rate, neither the cores nor the memory are
  // booked.
  Ready encrypt(const CipherCost& cost, const Ready& ready, Load load, double rate);
  Ready decrypt(const CipherCost& cost, const Ready& ready, Load load, double rate);
  Resource& resource(HostResource which);
  // The channel through memory to a rank of the same host. It copies one message at a time.
  Resource& channel_to(std::uint32_t rank) {
    return messaging().channels.try_emplace(rank, Cause::host).first->second;
  }

  Host& host;
  Ciphers ciphers;
  Resource combining{Cause::host};

 private:
  // Made on first use, since a rank that reduces in switches has no need of it.
  struct Messaging {
    std::multimap<MatchKey, Packets> early;      // messages that came before their phase began
    std::map<std::uint32_t, Resource> channels;  // by receiver
  };

  Messaging& messaging();
  void start(const Scoreboard::Entry& entry);
  void end(const Scoreboard::Entry& entry, const Moment& moment);
  Moment start_of(const Scoreboard::Entry& entry) const;
  Ready apply(Resource& cipher, const CipherCost& cost, const Ready& ready, Load load, double rate);
  Ciphers& ciphers_of(const CipherCost& cost);

  std::uint32_t number_;
  Scoreboard board_;
  std::map<std::uint64_t, std::unique_ptr<Activity>> activities_;  // by operation index
  std::map<MatchKey, Phase*> listeners_;
  std::unique_ptr<Messaging> messaging_;
};

}  // namespace hear::sim
